package profile

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// keySpace is room on the stack for the key of any usual name. A longer one only costs an allocation.
const keySpace = 64

// ambiguous marks a key that several GPU types share.
const ambiguous = -1

// appendKey appends a name's letters and digits, in lower case.
func appendKey(key []byte, name string) []byte {
	for _, r := range name {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			key = utf8.AppendRune(key, unicode.ToLower(r))
		}
	}
	return key
}

// appendFamily appends the key of what stands before a name's brackets, so that
// "ResNet-50 (batch size 32)" is of the family resnet50.
func appendFamily(key []byte, name string) []byte {
	family, _, _ := strings.Cut(name, "(")
	return appendKey(key, family)
}

// findModel returns the table's model of that name, or else a stand-in.
func (p *Profile) findModel(name string) *model {
	if m := p.models[name]; m != nil {
		return m
	}
	var space [keySpace]byte
	if m := p.modelKeys[string(appendKey(space[:0], name))]; m != nil {
		return m
	}
	if m := p.families[string(appendFamily(space[:0], name))]; m != nil {
		return m
	}
	return p.typical
}

// appendTypeKey appends a GPU type's key without its maker's and brand's names,
// and notes where each word ends. A word also ends where a letter follows a
// digit, so "Tesla V100M32" has the words v100 and m32.
func appendTypeKey(key []byte, ends []int, name string) ([]byte, []int) {
	start, afterDigit := 0, false
	for i := 0; i <= len(name); {
		r, size := utf8.DecodeRuneInString(name[i:])
		letter, digit := unicode.IsLetter(r), unicode.IsDigit(r)
		if len(key) > start && !digit && (afterDigit || !letter) {
			switch word := string(key[start:]); {
			case word == "nvidia", word == "tesla", word == "geforce", word == "quadro":
				key = key[:start]
			case word == "mig", word == "g" && r == '.': // Slurm writes a100_3g.20gb
				// A slice of a GPU is not as fast as any shorter name says.
				ends, start = ends[:0], len(key)
			default:
				ends, start = append(ends, len(key)), len(key)
			}
		}
		if letter || digit {
			key = utf8.AppendRune(key, unicode.ToLower(r))
		}
		afterDigit = digit
		i += max(size, 1)
	}
	return key, ends
}

// findType returns the index of the type that shares the most leading words
// with the name.
func (p *Profile) findType(name string) (int, bool) {
	if t, ok := p.typeNames[name]; ok {
		return t, true
	}
	var space [keySpace]byte
	var endSpace [keySpace / 4]int
	key, ends := appendTypeKey(space[:0], endSpace[:0], name)
	for i := len(ends) - 1; i >= 0; i-- {
		if t, ok := p.typeKeys[string(key[:ends[i]])]; ok {
			if t != ambiguous {
				return t, true
			}
			break
		}
	}
	t, ok := p.typeNames[strings.ToLower(name)]
	return t, ok
}

// indexNames fills the maps of lenient spellings. One that fits two models, or
// two types, finds neither.
func (p *Profile) indexNames() {
	p.modelKeys = map[string]*model{}
	for name, m := range p.models {
		m.family = string(appendFamily(nil, name))
		key := string(appendKey(nil, name))
		if _, taken := p.modelKeys[key]; taken || key == "" {
			m = nil
		}
		p.modelKeys[key] = m
	}

	p.typeKeys = map[string]int{}
	whole := map[string]int{}
	for t, gpuType := range p.types {
		key, ends := appendTypeKey(nil, nil, gpuType.name)
		claim(whole, string(key), t)
		for _, end := range ends {
			// A leading word without a number, such as rtx, names no GPU.
			if short := string(key[:end]); strings.ContainsFunc(short, unicode.IsDigit) {
				claim(p.typeKeys, short, t)
			}
		}
	}
	for key, t := range whole {
		p.typeKeys[key] = t
	}
}

func claim(keys map[string]int, key string, t int) {
	if _, taken := keys[key]; taken {
		t = ambiguous
	}
	keys[key] = t
}

// sizeInName finds the 40 of "A100-SXM4-40GB" and the 32 of "V100M32".
var sizeInName = regexp.MustCompile(`(?i)[^a-z0-9](\d{1,3}) ?gb|\dm(\d{1,3})$`)

// capacityInName returns the memory that a GPU's name states in MiB, or 0.
func capacityInName(name string) float64 {
	match := sizeInName.FindStringSubmatch(name)
	if match == nil {
		return 0
	}
	gib, _ := strconv.Atoi(match[1] + match[2]) // the pattern admits only digits
	return float64(gib) * 1024
}
