package table

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// split appends the trimmed cells of text to cells, and reports whether a quote
// is left open.
//
// encoding/csv will not do here. Strict, it refuses padding around quotes and
// the bare quotes in sacct's job names; lazy, it lets one unmatched quote swallow
// the rows below without a word.
func split(cells []string, text string, separator byte) (_ []string, open bool) {
	for more := true; more; {
		var cell string
		if padded := strings.TrimLeft(text, " \ufeff"); strings.HasPrefix(padded, `"`) {
			quoted, rest, closed := unquote(padded)
			if closed && atCellEnd(rest, separator) {
				cell, text = quoted, strings.TrimLeft(rest, " ")
			}
			// sacct quotes nothing, so among bars an open quote is only text.
			open = open || !closed && separator != '|'
		}
		var bare string
		bare, text, more = strings.Cut(text, string(separator))
		cells = append(cells, trim(cell+bare))
	}
	return cells, open
}

// unquote reads the quoted text with which s starts.
func unquote(s string) (text, rest string, closed bool) {
	for i := 1; i < len(s); i++ {
		if s[i] != '"' {
			continue
		}
		i++
		if i == len(s) || s[i] != '"' {
			return strings.ReplaceAll(s[1:i-1], `""`, `"`), s[i:], true
		}
	}
	return "", "", false
}

func atCellEnd(rest string, separator byte) bool {
	rest = strings.TrimLeft(rest, " ")
	return rest == "" || rest[0] == separator
}

func endsInQuotes(text string, separator byte) bool {
	if !strings.Contains(text, `"`) {
		return false
	}
	_, open := split(nil, text, separator)
	return open
}

func trim(cell string) string { return strings.TrimFunc(cell, isPadding) }

// isPadding includes the byte-order marks that joining files leaves inside them.
func isPadding(r rune) bool { return r == 0 || r == '\ufeff' || r == '\u200b' || unicode.IsSpace(r) }

// Escape makes text safe for a CSV cell. A spreadsheet would run a cell that
// starts like a formula, so such text gets an apostrophe in front, which
// [Row.Text] takes off again. A NUL or a carriage return, which no text file keeps, becomes its visible sign.
func Escape(text string) string {
	text = visible.Replace(text)
	if needsEscape(text) {
		return "'" + text
	}
	return text
}

var visible = strings.NewReplacer("\x00", "␀", "\r", "␍")

// Keeps reports whether [Row.Text] gives escaped text back just as it was.
func Keeps(text string) bool {
	return !strings.ContainsAny(text, "\x00\r") && text == strings.TrimRightFunc(text, isPadding)
}

func unescape(cell string) string {
	if text, marked := strings.CutPrefix(cell, "'"); marked && needsEscape(text) {
		return text
	}
	return cell
}

// needsEscape looks past apostrophes, so that escaping can always be undone.
func needsEscape(text string) bool {
	first, size := utf8.DecodeRuneInString(strings.TrimLeft(text, "'"))
	return size > 0 && (strings.ContainsRune("=+-@＝＋－＠", first) || isPadding(first))
}
