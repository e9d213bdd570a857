package textfile

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

func gzipped(t *testing.T, data []byte) []byte {
	t.Helper()
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	if _, err := w.Write(data); err != nil {
		t.Fatal(err)
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return packed.Bytes()
}

func decode(r io.Reader) (string, error) {
	text, err := Decode(r)
	if err != nil {
		return "", err
	}
	data, err := io.ReadAll(text)
	return string(data), err
}

func TestEveryEncodingGivesTheSameText(t *testing.T) {
	want := strings.Repeat("job,model\nj0,résumé €\n", 1000)
	for name, e := range map[string]encoding.Encoding{
		"UTF-8":             unicode.UTF8,
		"UTF-8, marked":     unicode.UTF8BOM,
		"UTF-16 LE":         unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
		"UTF-16 BE":         unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
		"UTF-16 LE, marked": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16 BE, marked": unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
		"Windows-1252":      charmap.Windows1252,
	} {
		saved, err := e.NewEncoder().Bytes([]byte(want))
		if err != nil {
			t.Fatal(err)
		}
		for _, r := range []io.Reader{iotest.OneByteReader(bytes.NewReader(saved)), bytes.NewReader(gzipped(t, saved))} {
			if got, err := decode(r); err != nil || got != want {
				t.Errorf("%s: got %.30q, %v", name, got, err)
			}
		}
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	for want, data := range map[string][]byte{
		"Git LFS pointer": []byte("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n"),
		"workbook":        []byte("PK\x03\x04\x14\x00"),
		"binary":          []byte("\x7fELF\x02\x01\x00\x00"),
		"cut short":       gzipped(t, []byte("job,submit\n"))[:20],
		"200 times":       gzipped(t, bytes.Repeat([]byte("\n"), ratioFrom+1<<20)),
	} {
		if _, err := decode(bytes.NewReader(data)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestOpenNamesThePath(t *testing.T) {
	path := filepath.Join(t.TempDir(), "jobs.xlsx")
	if err := os.WriteFile(path, []byte("PK\x03\x04"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(path); err == nil || !strings.HasPrefix(err.Error(), path+": ") {
		t.Errorf("got %v", err)
	}
}
