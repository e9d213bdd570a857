package env

import (
	"strconv"
	"strings"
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
	for id, r := range requests {
		if _, seen := accounts[r.accountName()]; !seen {
			accounts[r.accountName()] = int32(len(accounts))
		}
		r.account = accounts[r.accountName()]
		key := r.shapeKey()
		if _, seen := shapes[key]; !seen {
			shapes[key] = int32(len(shapes))
		}
		r.ID, r.shape = id, shapes[key]
		if r.steps > 0 && !r.Exclusive && !r.Sliced && !r.fractional() {
			bySize[r.GPUs] = append(bySize[r.GPUs], r)
		}
	}
	for _, sameSize := range bySize {
		c.tabulatePairs(sameSize)
	}
}

func (r *Request) shapeKey() string {
	key := []byte(strconv.Itoa(int(r.account)) + "/" + strconv.Itoa(r.sizes[0]) + "/" + strconv.Itoa(r.unit()) + "/")
	for _, flag := range [...]bool{r.Mixed, r.Sliced, r.Exclusive, r.fractional()} {
		key = strconv.AppendBool(key, flag)
	}
	for _, times := range r.times {
		key = strconv.AppendBool(key, finite(times.best))
	}
	for _, size := range r.pods {
		key = strconv.AppendInt(append(key, '+'), int64(size), 10)
	}
	for _, n := range r.needs {
		key = strconv.AppendFloat(append(key, n.name...), n.amount, 'g', -1, 64)
	}
	return string(key) + strings.Join(r.Nodes, " ")
}

func (c *Cluster) tabulatePairs(sameSize []*Request) {
	var models []string
	classes := map[string]int{}
	for _, r := range sameSize {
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
