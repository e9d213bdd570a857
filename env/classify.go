package env

import (
	"encoding/binary"
	"math"
	"strconv"
)

// maxClasses bounds the table of pairs for one gang size, which grows with its
// square: to 8 MB for each GPU type. Jobs of further models do not pair.
const maxClasses = 512

// classify numbers the requests, and sorts them into shapes and classes so that
// decisions never consult the profile.
func (c *Cluster) classify(requests []*Request) {
	shapes := map[string]int32{}
	accounts := map[string]int32{"": 0}
	bySize := map[int][]*Request{}
	var key []byte
	for id, r := range requests {
		account, seen := accounts[r.accountName()]
		if !seen {
			account = int32(len(accounts))
			accounts[r.accountName()] = account
		}
		r.account = account
		key = r.appendShape(key[:0])
		shape, seen := shapes[string(key)]
		if !seen {
			shape = int32(len(shapes))
			shapes[string(key)] = shape
		}
		r.ID, r.shape = id, shape
		if r.steps > 0 && !r.Exclusive && !r.Sliced && !r.fractional() {
			bySize[r.GPUs] = append(bySize[r.GPUs], r)
		}
	}
	for _, sameSize := range bySize {
		c.tabulatePairs(sameSize)
	}
}

// appendShape appends a key that jobs share if they fit in the same places.
func (r *Request) appendShape(key []byte) []byte {
	for _, n := range [...]int{int(r.account), r.sizes[0], r.unit()} {
		key = binary.AppendUvarint(key, uint64(n))
	}
	for _, flag := range [...]bool{r.Mixed, r.Sliced, r.Exclusive, r.fractional()} {
		key = append(key, byte(count(flag)))
	}
	for _, times := range r.times {
		key = append(key, byte(count(finite(times.best))))
	}
	for _, size := range r.pods {
		key = strconv.AppendInt(append(key, '+'), int64(size), 10)
	}
	for _, n := range r.needs {
		key = binary.BigEndian.AppendUint64(appendName(append(key, '='), n.name), math.Float64bits(n.amount))
	}
	for _, name := range r.Nodes {
		key = appendName(append(key, ' '), name)
	}
	return key
}

// appendName gives its length first, so that it cannot run into what follows.
func appendName(key []byte, name string) []byte {
	return append(binary.AppendUvarint(key, uint64(len(name))), name...)
}

func (c *Cluster) tabulatePairs(sameSize []*Request) {
	var models []string
	classes := map[string]int{}
	for _, r := range sameSize {
		if class, seen := classes[r.Model]; seen {
			r.class = class
			continue
		}
		model := r.Model
		if !c.profile.Knows(model) {
			model = "" // the profile predicts the same for all of these
		}
		if _, seen := classes[model]; !seen {
			classes[model] = len(models)
			models = append(models, model)
		}
		r.class = classes[model]
	}
	models = models[:min(len(models), maxClasses)]
	rows := make([][]pairing, len(models))
	for class, model := range models {
		row := make([]pairing, len(models)*len(c.types))
		for i := range row {
			partner, kind := models[i/len(c.types)], &c.types[i%len(c.types)]
			if own, other := c.profile.Pair(model, partner, kind.name, sameSize[0].GPUs); own > 0 && other > 0 {
				row[i], rows[class] = pairing{own, 1 / own, other, 1 / other}, row
			}
		}
	}
	for _, r := range sameSize {
		if r.class < len(rows) {
			r.beside = rows[r.class]
		}
	}
}
