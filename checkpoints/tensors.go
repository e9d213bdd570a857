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

// layerNames gives the names in the state_dict of an nn.Sequential, whose ReLUs take the odd numbers.
func layerNames(prefix string, layer int) (weight, bias string) {
	return fmt.Sprintf("%s%d.weight", prefix, 2*layer), fmt.Sprintf("%s%d.bias", prefix, 2*layer)
}

func (s tensorSet) putNet(prefix string, n *models.Net) error {
	for i, layer := range n.Layers() {
		weight, bias := layerNames(prefix, i)
		outputs := uint64(len(layer.Bias))
		if err := s.put(weight, layer.Weight, outputs, uint64(len(layer.Weight))/outputs); err != nil {
			return err
		}
		if err := s.put(bias, layer.Bias, outputs); err != nil {
			return err
		}
	}
	return nil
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
func (s tensorSet) takeNets() (best, latest *models.Net, err error) {
	best, err = s.takeNet("")
	if err != nil {
		return nil, nil, err
	}
	first, _ := layerNames(latestPrefix, 0)
	if _, ok := s[first]; ok {
		latest, err = s.takeNet(latestPrefix)
		if err != nil {
			return nil, nil, err
		}
	}
	if len(s) > 0 {
		return nil, nil, fmt.Errorf("tensor %.40q is no part of Roost's network", slices.Sorted(maps.Keys(s))[0])
	}
	return best, latest, nil
}

func (s tensorSet) takeNet(prefix string) (n *models.Net, err error) {
	first, _ := layerNames(prefix, 0)
	view, ok := s[first]
	if !ok {
		return nil, fmt.Errorf("tensor %q is missing", first)
	}
	if len(view.Shape()) != 2 {
		return nil, fmt.Errorf("tensor %q has %d dimensions, want 2", first, len(view.Shape()))
	}
	hidden, inputs := view.Shape()[0], view.Shape()[1]
	sizes := [4]uint64{inputs, hidden, hidden, 2}

	var layers [3]models.Layer
	for i := range layers {
		weight, bias := layerNames(prefix, i)
		layers[i].Weight, err = s.take(weight, sizes[i+1], sizes[i])
		if err != nil {
			return nil, err
		}
		layers[i].Bias, err = s.take(bias, sizes[i+1])
		if err != nil {
			return nil, err
		}
	}
	n, err = models.FromLayers(layers)
	if err != nil {
		return nil, fmt.Errorf("tensor %q: %w", first, err)
	}
	return n, nil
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
