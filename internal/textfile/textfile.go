// Package textfile opens text as people save it: plain or gzipped, in UTF-8,
// UTF-16 or Windows-1252, with or without a byte-order mark. What comes out is
// always UTF-8.
package textfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// sniffSize is how many bytes are looked at to tell what a file holds: as many as net/http takes, and
// enough for any magic number and a line or two of text.
const sniffSize = 512

// Open opens the file at path and decodes it as Decode does. Its errors name
// the path; those from reading do not, since the caller knows the line as well.
func Open(path string) (io.ReadCloser, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	text, err := Decode(file)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, withoutPath(err)), file.Close())
	}
	return struct {
		io.Reader
		io.Closer
	}{text, file}, nil
}

func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// Decode returns the text in r as UTF-8, recognising compression and encoding
// by content. It refuses what is plainly not text, and says what it is.
func Decode(r io.Reader) (io.Reader, error) {
	r, head, err := peek(r)
	if err != nil {
		return nil, err
	}
	if bytes.HasPrefix(head, []byte("\x1f\x8b")) {
		r, err = gunzip(r)
		if err != nil {
			return nil, err
		}
		r, head, err = peek(r)
		if err != nil {
			return nil, err
		}
	}
	if err := refuse(head); err != nil {
		return nil, err
	}
	r, head, err = peek(transform.NewReader(r, decoderFor(head)))
	if err != nil {
		return nil, err
	}
	if bytes.Count(head, []byte{0}) > 1+len(head)/50 { // an isolated one is padding
		return nil, errors.New("the file holds binary data, not text")
	}
	return r, refuse(head)
}

// peek returns the first bytes of r, and a reader that still holds them.
func peek(r io.Reader) (io.Reader, []byte, error) {
	buffered := bufio.NewReader(r)
	head, err := buffered.Peek(sniffSize)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return buffered, head, err
}

// refuse recognises files that are often mistaken for the text they stand for.
func refuse(head []byte) error {
	for _, kind := range [...]struct{ magic, advice string }{
		{"version https://git-lfs.github.com/spec/", "a Git LFS pointer, not the data; fetch that with `git lfs pull`"},
		{"PK\x03\x04", "a zip archive or a workbook; unpack it, or save the sheet as CSV"},
		{"\xd0\xcf\x11\xe0", "an Excel workbook; save the sheet as CSV"},
		{"PAR1\x15", "in Parquet format; export it as CSV"},
		{"\x1f\x8b", "gzipped twice; unpack it first"},
		{"\x28\xb5\x2f\xfd", "compressed with zstd; unpack it, or use gzip"},
		{"\xfd7zXZ", "compressed with xz; unpack it, or use gzip"},
		{"BZh91AY", "compressed with bzip2; unpack it, or use gzip"},
	} {
		if bytes.HasPrefix(head, []byte(kind.magic)) {
			return errors.New("the file is " + kind.advice)
		}
	}
	return nil
}

// decoderFor goes by the byte-order mark. Without one, UTF-16 shows in the zero
// bytes that it puts beside every ASCII character.
func decoderFor(head []byte) transform.Transformer {
	var fallback transform.Transformer = utf8OrWindows{}
	if len(head) >= 4 {
		switch [4]bool{head[0] == 0, head[1] == 0, head[2] == 0, head[3] == 0} {
		case [4]bool{false, true, false, true}:
			fallback = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder()
		case [4]bool{true, false, true, false}:
			fallback = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder()
		}
	}
	return unicode.BOMOverride(fallback)
}
