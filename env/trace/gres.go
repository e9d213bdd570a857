package trace

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/roost/roost/internal/slurmtext"
)

const (
	// sacct does not say how many shards make a GPU. This is a guess, which the reader
	// remarks on and Options.ShardsPerGPU replaces.
	defaultShards = 4
	// mpsPerGPU is Slurm's convention, by which a count of MPS is a percentage.
	mpsPerGPU = 100
)

var (
	// migSlice matches the end of a100_3g.20gb: so many compute slices, with so much memory.
	migSlice  = regexp.MustCompile(`[_-]?(?:mig[_-]?)?(?:\dc\.)?([1-7])g\.(\d+)gb.*$`)
	nodeCount = regexp.MustCompile(`(?:^|,)node=(\d+)`)
)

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
func amount(list []slurmtext.GRES, kind string) (sum float64, gpuType string, sliced bool) {
	total, typed, types := 0, 0, map[string]bool{}
	for _, g := range list {
		switch name, share := migShare(g.Type); {
		case g.Kind != kind:
		case g.Type == "":
			total = g.Count
		default:
			sum, typed, sliced = sum+share*float64(g.Count), typed+g.Count, sliced || share < 1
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
		list, err := slurmtext.GPUs(r.Cell(c))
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

func (r *row) gpusIn(list []slurmtext.GRES) (gpus float64, gpuType string) {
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
