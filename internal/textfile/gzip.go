package textfile

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
)

// Real tables shrink 5 to 50 times, and a run of one byte 1,000 times. The
// ratio therefore stops a bomb long before the size would.
const (
	maxExpanded = 16 << 30 // bytes; above the largest table that is read
	maxRatio    = 200
	ratioFrom   = 64 << 20 // bytes; a smaller file may expand by any ratio
)

// gunzip expands r, within the bounds above.
func gunzip(r io.Reader) (io.Reader, error) {
	packed := &counter{Reader: r}
	expanded, err := gzip.NewReader(packed)
	if err != nil {
		return nil, damaged(err)
	}
	return &bounded{packed: packed, expanded: counter{Reader: expanded}}, nil
}

type counter struct {
	io.Reader
	bytes int64
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.bytes += int64(n)
	return n, err
}

type bounded struct {
	packed   *counter
	expanded counter
}

func (b *bounded) Read(p []byte) (int, error) {
	n, err := b.expanded.Read(p)
	switch size := b.expanded.bytes; {
	case size > maxExpanded:
		return 0, fmt.Errorf("the gzip data expands past the limit of %d GiB", maxExpanded>>30)
	case size > ratioFrom && size > maxRatio*b.packed.bytes:
		return 0, fmt.Errorf("the gzip data expands past the limit of %d times its size; unpack it first if it is real", maxRatio)
	case err != nil && !errors.Is(err, io.EOF):
		return n, damaged(err)
	}
	return n, err
}

// damaged does not wrap err, which a reader could take for the end of the file.
func damaged(err error) error {
	return errors.New("the gzip data is damaged or cut short: " + err.Error())
}
