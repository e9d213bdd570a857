package profile

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/roost/roost/internal/textfile"
)

// maxFileSize bounds a profile's text, after any gzip is undone. It is parsed whole, into many times
// its size, and measured tables are far smaller.
const maxFileSize = 32 << 20

// Load reads a profile in Roost's format or Gavel's, plain or gzipped. The
// format is recognised by content.
func Load(path string) (*Profile, error) {
	file, err := textfile.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	p, err := parse(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return p, nil
}

// Read is Load for a profile that is not in a file.
func Read(r io.Reader) (*Profile, error) {
	text, err := textfile.Decode(r)
	if err != nil {
		return nil, err
	}
	return parse(text)
}

func parse(r io.Reader) (*Profile, error) {
	text, err := io.ReadAll(io.LimitReader(r, maxFileSize+1))
	if err != nil {
		return nil, err
	}
	switch trimmed := bytes.TrimSpace(text); {
	case len(text) > maxFileSize:
		return nil, fmt.Errorf("the profile passes the limit of %d MiB", maxFileSize>>20)
	case len(trimmed) == 0:
		return nil, errors.New("the profile is empty")
	case bytes.Contains(text, []byte(versionKey)):
		return readRoost(text)
	case trimmed[0] == '{':
		return readGavel(text)
	}
	return nil, fmt.Errorf("this is not a profile: Roost's has the line %q, and Gavel's is a JSON object", versionKey+": 1")
}
