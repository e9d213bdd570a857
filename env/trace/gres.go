package trace

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

const (
	// sacct does not say how many shards make a GPU. This is a guess, which the reader
	// remarks on and Options.ShardsPerGPU replaces.
	defaultShards = 4
	// mpsPerGPU is Slurm's convention, by which a count of MPS is a percentage.
	mpsPerGPU = 100
)

var (
	// gresItem matches gres/gpu:a100=2 and the older gpu:a100:2, but not gres/gpumem.
	// Old databases have the number 7696487 for "gpu".
	gresItem = regexp.MustCompile(`^(?:per_\w+:)?(?:gres[/:])?(gpu|7696487|shard|mps)(?::(.+?))??(?:[=:](-?\d+))?$`)
	// gresPlace matches the sockets or indexes after a count, as in (S:0,1), even if they are cut short.
	gresPlace = regexp.MustCompile(`\([^)]*\)?`)
	// migSlice matches the end of a100_3g.20gb: so many compute slices, with so much memory.
	migSlice  = regexp.MustCompile(`[_-]?(?:mig[_-]?)?(?:\dc\.)?([1-7])g\.(\d+)gb.*$`)
	nodeCount = regexp.MustCompile(`(?:^|,)node=(\d+)`)
)

// A gres is one item of Slurm's lists of generic resources. Its type is empty if it names none.
type gres struct {
	kind, gpuType string
	count         int
}

// readGRES returns the items that are GPUs or parts of them.
func readGRES(cell string) (list []gres, err error) {
	cell = strings.ToLower(cell)
	if strings.Contains(cell, "(") {
		cell = gresPlace.ReplaceAllString(cell, "")
	}
	for item := range strings.SplitSeq(cell, ",") {
		if strings.HasPrefix(item, "cpu=") || strings.HasPrefix(item, "mem=") || strings.HasPrefix(item, "node=") || strings.HasPrefix(item, "billing=") {
			continue // most items, without the cost of a match
		}
		parts := gresItem.FindStringSubmatch(strings.TrimSpace(item))
		if parts == nil {
			continue
		}
		n, err := strconv.ParseUint(cmp.Or(parts[3], "1"), 10, 24)
		if err != nil || strings.ContainsAny(parts[2], "=:") {
			return nil, fmt.Errorf("%.40q does not give a count", item)
		}
		list = append(list, gres{strings.Replace(parts[1], "7696487", "gpu", 1), parts[2], int(n)})
	}
	return list, nil
}

// migShare returns the type of GPU that a slice of MIG is cut from, if its name says, and its share of
// that GPU. For any other name it returns the name and 1.
func migShare(name string) (gpuType string, share float64) {
	parts := migSlice.FindStringSubmatch(name)
	if parts == nil {
		return name, 1
	}
	slices, _ := strconv.Atoi(parts[1])
	gigabytes, _ := strconv.Atoi(parts[2])
	whole := 7.0
	if gigabytes == 6*slices { // only the A30 has such slices, and it has four
		whole = 4
	}
	return strings.TrimSuffix(name, parts[0]), min(float64(slices)/whole, 1)
}

// amount adds up the items of a kind, slices of MIG by their share, and gives
// their type if they have just one. Slurm lists them by type and once more in total.
func amount(list []gres, kind string) (sum float64, gpuType string, sliced bool) {
	total, typed, types := 0, 0, map[string]bool{}
	for _, g := range list {
		switch name, share := migShare(g.gpuType); {
		case g.kind != kind:
		case g.gpuType == "":
			total = g.count
		default:
			sum, typed, sliced = sum+share*float64(g.count), typed+g.count, sliced || share < 1
			gpuType, types[name] = name, true
		}
	}
	if len(types) != 1 || total > typed {
		gpuType = ""
	}
	return sum + float64(max(total-typed, 0)), gpuType, sliced
}

// slurmGPUs takes the count from the first column that has one, since which does depends on the site and the year.
func (r *row) slurmGPUs() (gpus float64, gpuType string) {
	for role := range strings.SplitSeq(tresColumns, "|") {
		c := r.column(role)
		list, err := readGRES(r.Cell(c))
		r.Fail(c, err)
		gpus, gpuType = r.gpusIn(list)
		if gpus > 0 && role == "ReqGRES" && !strings.Contains(r.Cell(c), "PER_JOB") {
			gpus *= r.nodes() // --gres counts for each node
		}
		if gpus > 0 {
			break
		}
	}
	return gpus, gpuType
}

func (r *row) gpusIn(list []gres) (gpus float64, gpuType string) {
	if gpus, gpuType, sliced := amount(list, "gpu"); gpus > 0 {
		if sliced {
			r.remark("took slices of MIG for their share of a GPU in %s, such as 1g for a seventh")
		}
		return gpus, gpuType
	}
	if shards, gpuType, _ := amount(list, "shard"); shards > 0 {
		each := cmp.Or(r.options.ShardsPerGPU, defaultShards)
		r.remark(fmt.Sprintf("took %d shards for one GPU in %%s; --shards-per-gpu changes that", each))
		return shards / float64(each), gpuType
	}
	percent, gpuType, _ := amount(list, "mps")
	if percent > 0 {
		r.remark("took a count of MPS for a percentage of one GPU in %s")
	}
	return percent / mpsPerGPU, gpuType
}

// nodes returns how many the job has, or 1 if no column says.
func (r *row) nodes() float64 {
	count := r.Cell(r.column("node count"))
	if parts := nodeCount.FindStringSubmatch(r.Cell(r.column("AllocTRES")) + "," + r.Cell(r.column("ReqTRES"))); parts != nil {
		count = parts[1]
	}
	n, _ := strconv.ParseUint(count, 10, 24)
	return float64(max(n, 1))
}
