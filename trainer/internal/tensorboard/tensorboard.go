// Package tensorboard writes scalars as TensorBoard reads them: a file of TFRecords, each an Event
// of TensorFlow's event.proto and summary.proto.
package tensorboard

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"os"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
)

// The numbers of the fields that are written.
const (
	eventWallTime, eventStep, eventFileVersion, eventSummary = 1, 2, 3, 5
	summaryValue                                             = 1
	valueTag, valueSimple                                    = 1, 2
)

// A Writer appends to one file of events. Each is on disk at once, for a TensorBoard that is watching.
type Writer struct{ file *os.File }

// A Scalar is one point of the chart that its tag names.
type Scalar struct {
	Tag   string
	Value float64
}

// Create makes the folder if need be, and a new file in it. TensorBoard shows a folder's files
// as one run, in the order of their names, which is that of time.
func Create(dir string) (*Writer, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	now := time.Now()
	name := fmt.Sprintf("%s/events.out.tfevents.%d.%09d.roost", dir, now.Unix(), now.Nanosecond())
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return nil, err
	}
	w := &Writer{file}
	if err := w.write(appendBytes(event(0), eventFileVersion, []byte("brain.Event:2"))); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return w, nil
}

// Add writes the scalars of one step.
func (w *Writer) Add(step int64, scalars ...Scalar) error {
	var summary []byte
	for _, s := range scalars {
		value := protowire.AppendTag(appendBytes(nil, valueTag, []byte(s.Tag)), valueSimple, protowire.Fixed32Type)
		summary = appendBytes(summary, summaryValue, protowire.AppendFixed32(value, math.Float32bits(float32(s.Value))))
	}
	return w.write(appendBytes(event(step), eventSummary, summary))
}

// Close closes the file.
func (w *Writer) Close() error { return w.file.Close() }

func event(step int64) []byte {
	b := protowire.AppendTag(nil, eventWallTime, protowire.Fixed64Type)
	b = protowire.AppendFixed64(b, math.Float64bits(float64(time.Now().UnixMicro())/1e6))
	return protowire.AppendVarint(protowire.AppendTag(b, eventStep, protowire.VarintType), uint64(step))
}

func appendBytes(b []byte, field protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(b, field, protowire.BytesType), value)
}

// write frames an event: its length and its bytes, each followed by a checksum.
func (w *Writer) write(event []byte) error {
	length := binary.LittleEndian.AppendUint64(nil, uint64(len(event)))
	_, err := w.file.Write(appendChecked(appendChecked(nil, length), event))
	return err
}

// appendChecked masks the CRC as TFRecords do.
func appendChecked(b, data []byte) []byte {
	crc := crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli))
	return binary.LittleEndian.AppendUint32(append(b, data...), (crc>>15|crc<<17)+0xa282ead8)
}
