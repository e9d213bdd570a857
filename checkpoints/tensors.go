package checkpoints

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/nlpodyssey/safetensors"

	"github.com/roost/roost/models"
)

const latestPrefix = "latest."

// tensorSet holds a file's tensors by name.
type tensorSet map[string]safetensors.TensorView

// A part is one of a checkpoint's networks, and what the names of its tensors begin with.
type part struct {
	prefix string
	net    **models.Net
}

func (c *Checkpoint) parts(withLatest bool) []part {
	parts := []part{{"", &c.Net}}
	if withLatest {
		parts = append(parts, part{latestPrefix, &c.Latest})
	}
	if c.Optimizer != nil {
		parts = append(parts, c.Optimizer.parts()...)
	}
	return parts
}

func (s tensorSet) putNets(c *Checkpoint) error {
	for _, p := range c.parts(c.Latest != nil) {
		for _, t := range (*p.net).Tensors() {
			if err := s.put(p.prefix+t.Name, t.Values, shapeOf(t)...); err != nil {
				return err
			}
		}
	}
	return nil
}

func shapeOf(t models.Tensor) (shape []uint64) {
	for _, n := range t.Shape {
		shape = append(shape, uint64(n))
	}
	return shape
}

func (s tensorSet) put(name string, values []float32, shape ...uint64) (err error) {
	if err := checkFinite(name, values); err != nil {
		return err
	}
	data := make([]byte, 0, 4*len(values))
	for _, v := range values {
		data = binary.LittleEndian.AppendUint32(data, math.Float32bits(v))
	}
	s[name], err = safetensors.NewTensorView(safetensors.F32, shape, data)
	return err
}

// readTensors finds the header's tensors in body. ReadMetadata has checked that they fill it exactly.
func readTensors(header safetensors.Metadata, body []byte) (tensorSet, error) {
	infos, s := header.Tensors(), tensorSet{}
	for _, name := range slices.Sorted(maps.Keys(infos)) {
		info := infos[name]
		view, err := safetensors.NewTensorView(info.DType, info.Shape, body[info.DataOffsets[0]:info.DataOffsets[1]])
		if err != nil {
			return nil, fmt.Errorf("tensor %.40q: %.200w", name, err)
		}
		s[name] = view
	}
	return s, nil
}

// takeNets empties the set. A tensor left over is an error: it would belong to another
// architecture, which would score differently here.
func (s tensorSet) takeNets(c *Checkpoint, d design) error {
	blank, err := s.blank(d, len(c.Features))
	if err != nil {
		return err
	}
	_, withLatest := s[latestPrefix+blank.Tensors()[0].Name]
	for _, p := range c.parts(withLatest) {
		*p.net = blank.Clone()
		if err := s.takeNet(p.prefix, *p.net); err != nil {
			return err
		}
	}
	if len(s) > 0 {
		return fmt.Errorf("tensor %.40q is no part of Roost's network", slices.Sorted(maps.Keys(s))[0])
	}
	return nil
}

// blank returns a network of the file's shape. That of an mlp shows in its first tensor.
func (s tensorSet) blank(d design, features int) (*models.Net, error) {
	if d.architecture != models.MLP {
		return models.Build(d.architecture, features, d.hidden, 0)
	}
	const first = "0.weight"
	view, ok := s[first]
	if !ok {
		return nil, fmt.Errorf("tensor %q is missing", first)
	}
	if len(view.Shape()) != 2 {
		return nil, fmt.Errorf("tensor %q has %d dimensions, want 2", first, len(view.Shape()))
	}
	n, err := models.New(int(view.Shape()[1]), int(view.Shape()[0]), 0)
	if err != nil {
		return nil, fmt.Errorf("tensor %q: %w", first, err)
	}
	return n, nil
}

func (s tensorSet) takeNet(prefix string, n *models.Net) (err error) {
	tensors := n.Tensors()
	for i, t := range tensors {
		tensors[i].Values, err = s.take(prefix+t.Name, shapeOf(t)...)
		if err != nil {
			return err
		}
	}
	return n.SetTensors(tensors)
}

func (s tensorSet) take(name string, shape ...uint64) ([]float32, error) {
	view, ok := s[name]
	switch {
	case !ok:
		return nil, fmt.Errorf("tensor %q is missing", name)
	case view.DType() != safetensors.F32:
		return nil, fmt.Errorf("tensor %q has the type %v, want F32", name, view.DType())
	case !slices.Equal(view.Shape(), shape):
		return nil, fmt.Errorf("tensor %q has the shape %.40s, want %v", name, fmt.Sprint(view.Shape()), shape)
	}
	delete(s, name)
	values := make([]float32, view.DataLen()/4)
	for i := range values {
		values[i] = math.Float32frombits(binary.LittleEndian.Uint32(view.Data()[4*i:]))
	}
	return values, checkFinite(name, values)
}
