package journal

import (
	"encoding/binary"
	"hash/fnv"
	"iter"
	"os"
)

// This file reads bbolt's pages as they lie on disk, for what bbolt itself does not tell of a damaged file.

// A page begins with its number (8 bytes), its kind (2), its count of entries (2) and the pages
// that it runs on for (4). In a leaf, each entry then has its flags, its distance to its key, and the
// sizes of the key and of the value behind that (4 bytes each).
const (
	pageHeader  = 16
	entryHeader = 16
	leafKind    = 2
)

var native = binary.NativeEndian

// hasBothRoots reports whether each of the file's first two pages has its checksum. If one lacks it,
// bbolt goes by the other and says nothing, though that may lack the last write.
func hasBothRoots(path string, pageSize int) bool {
	const summed = 56 // bytes
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	for page := range 2 {
		root, sum := make([]byte, summed+8), fnv.New64a()
		_, err := file.ReadAt(root, int64(page*pageSize+pageHeader))
		sum.Write(root[:summed])
		if err != nil || sum.Sum64() != native.Uint64(root[summed:]) {
			return false
		}
	}
	return true
}

// leafEntries yields the keys and values of all of a file's leaves, whether or not any page leads
// to them. They are of all buckets, and some are out of date.
func leafEntries(file []byte, pageSize int) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		for number := range len(file) / pageSize {
			page := file[number*pageSize:]
			if native.Uint64(page) != uint64(number) || native.Uint16(page[8:]) != leafKind {
				continue
			}
			for i := range min(int(native.Uint16(page[10:])), (len(page)-pageHeader)/entryHeader) {
				entry := page[pageHeader+i*entryHeader:]
				key := uint64(native.Uint32(entry[4:]))
				value := key + uint64(native.Uint32(entry[8:]))
				end := value + uint64(native.Uint32(entry[12:]))
				if end <= uint64(len(entry)) && !yield(entry[key:value:value], entry[value:end:end]) {
					return
				}
			}
		}
	}
}
