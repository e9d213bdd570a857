package checkpoints

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/nlpodyssey/safetensors"

	"github.com/roost/roost/models"
)

const (
	// formatVersion rises only if an earlier release could not read a new file. A new
	// key of the metadata does not raise it, since readers skip those that they do not know.
	formatVersion = 2
	versionKey    = "format_version"

	architectureKey = "architecture"
	hiddenKey       = "hidden"

	// maxFileBytes keeps a wrong file out of memory. The largest network takes 58 MB with its optimiser.
	maxFileBytes = 64 << 20
	// maxHeaderBytes bounds the JSON to parse. It leaves each of the most features that
	// a network may have 256 bytes for its name and its range.
	maxHeaderBytes = 1 << 20
)

// entry is a piece of metadata. Safetensors allows only strings there, so each is JSON.
type entry struct {
	key      string
	field    any // a pointer into a Checkpoint
	required bool
	absent   bool // whether Encode leaves it out
}

func (c *Checkpoint) entries() []entry {
	return []entry{
		{key: "features", field: &c.Features, required: true},
		{key: "objective", field: &c.Objective, required: true},
		{key: "training", field: &c.Training, absent: len(c.Training) == 0},
		{key: "progress", field: &c.Progress},
		{key: "calibration", field: &c.Calibration, absent: c.Calibration == nil},
		{key: "optimizer", field: &c.Optimizer, absent: c.Optimizer == nil},
	}
}

// version is the first that has room for the checkpoint, so that as many releases as can will read it.
func (c *Checkpoint) version() int {
	if c.Optimizer == nil && c.Net.Architecture() == models.MLP {
		return 1
	}
	return 2
}

// Encode returns the checkpoint's file. Equal checkpoints give equal bytes.
func (c *Checkpoint) Encode() ([]byte, error) {
	if err := c.validate(); err != nil {
		return nil, err
	}
	metadata := map[string]string{versionKey: strconv.Itoa(c.version()), architectureKey: strconv.Quote(c.Net.Architecture())}
	if c.Net.Architecture() != models.MLP {
		metadata[hiddenKey] = strconv.Itoa(c.Net.Hidden())
	}
	for _, e := range c.entries() {
		if e.absent {
			continue
		}
		text, err := json.Marshal(e.field) // refuses NaN and infinity
		if err != nil {
			return nil, fmt.Errorf("metadata %q: %w", e.key, err)
		}
		metadata[e.key] = string(text)
	}
	tensors := tensorSet{}
	if err := tensors.putNets(c); err != nil {
		return nil, err
	}
	data, err := safetensors.Serialize(tensors, metadata)
	if err != nil {
		return nil, err
	}
	if err := checkEnvelope(data); err != nil {
		return nil, err
	}
	return data, nil
}

// Decode reads a checkpoint from the contents of its file. The result does not refer to data.
func Decode(data []byte) (*Checkpoint, error) {
	if err := checkEnvelope(data); err != nil {
		return nil, err
	}
	headerBytes, header, err := safetensors.ReadMetadata(data)
	if err != nil {
		return nil, fmt.Errorf("the file is truncated or damaged: %.200w", err)
	}
	d, err := decodeDesign(header.Metadata())
	if err != nil {
		return nil, err
	}
	c := new(Checkpoint)
	if err := c.decodeMetadata(header.Metadata()); err != nil {
		return nil, err
	}
	tensors, err := readTensors(header, data[8+headerBytes:])
	if err != nil {
		return nil, err
	}
	if err := tensors.takeNets(c, d); err != nil {
		return nil, err
	}
	if err := c.validate(); err != nil {
		return nil, err
	}
	return c, c.nameInputs()
}

// nameInputs gives the networks their features, so that each can act apart from the checkpoint.
func (c *Checkpoint) nameInputs() (err error) {
	c.Net, err = c.Net.WithFeatures(c.Features)
	if err == nil && c.Latest != nil {
		c.Latest, err = c.Latest.WithFeatures(c.Features)
	}
	return err
}

// checkEnvelope bounds the work of parsing, and recognises files often given by mistake.
// A safetensors file starts with the header's length in eight bytes, then the header, in JSON.
func checkEnvelope(data []byte) error {
	switch {
	case len(data) == 0:
		return errors.New("the file is empty")
	case len(data) > maxFileBytes:
		return fmt.Errorf("the file is too large: a checkpoint has at most %d MiB", maxFileBytes>>20)
	case bytes.HasPrefix(data, []byte("version https://git-lfs")):
		return errors.New("the file is a Git LFS pointer; fetch its contents with `git lfs pull`")
	case bytes.HasPrefix(data, []byte("PK\x03\x04")):
		return errors.New("the file is a zip archive, as torch.save writes; save it with safetensors instead")
	case len(data) < 9 || data[8] != '{':
		return errors.New("the file is not in the safetensors format")
	}
	switch n := binary.LittleEndian.Uint64(data); {
	case n > maxHeaderBytes:
		return fmt.Errorf("the header is too large: %d bytes, of at most %d", n, maxHeaderBytes)
	case n > uint64(len(data)-8):
		return fmt.Errorf("the file is truncated: it has %d bytes, and its header alone needs %d", len(data), n+8)
	}
	return nil
}

// A design is what the metadata says of the network.
type design struct {
	architecture string
	hidden       int // unknown for an mlp
}

// decodeDesign first makes sure that this release can read the file.
func decodeDesign(metadata map[string]string) (d design, err error) {
	text, ok := metadata[versionKey]
	if !ok {
		return d, fmt.Errorf("the file is not a Roost checkpoint: its metadata lacks %q", versionKey)
	}
	switch version, err := strconv.Atoi(text); {
	case err != nil || version < 1:
		return d, fmt.Errorf("metadata %q is %.40q, not a version number", versionKey, text)
	case version > formatVersion:
		return d, fmt.Errorf("the format's version is %d, but this Roost reads up to %d; upgrade Roost", version, formatVersion)
	}
	// The name is JSON like the other values, but people also write it bare.
	text, ok = metadata[architectureKey]
	d.architecture = strings.Trim(text, `"`)
	if !ok || d.architecture == models.MLP {
		return design{architecture: models.MLP}, nil
	}
	if known := models.Architectures(); !slices.Contains(known, d.architecture) {
		return d, fmt.Errorf("the network's architecture is %.40q, but this Roost runs only %s; upgrade Roost", d.architecture, strings.Join(known, ", "))
	}
	d.hidden, err = strconv.Atoi(metadata[hiddenKey])
	if err != nil {
		return d, fmt.Errorf("metadata %q is %.40q, but the architecture %s needs a width", hiddenKey, metadata[hiddenKey], d.architecture)
	}
	return d, nil
}

func (c *Checkpoint) decodeMetadata(metadata map[string]string) error {
	c.Objective.JCTWeight = math.NaN() // which JSON cannot hold, so it stays only if left out
	for _, e := range c.entries() {
		text, ok := metadata[e.key]
		if !ok {
			if e.required {
				return fmt.Errorf("the metadata lacks %q", e.key)
			}
			continue
		}
		if err := json.Unmarshal([]byte(text), e.field); err != nil {
			return fmt.Errorf("metadata %q: %.200w", e.key, err)
		}
	}
	if math.IsNaN(c.Objective.JCTWeight) {
		return errors.New(`metadata "objective" lacks "jct_weight"`)
	}
	return nil
}
