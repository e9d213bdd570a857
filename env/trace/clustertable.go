package trace

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/roost/roost/env"
	"github.com/roost/roost/internal/table"
)

// The columns of a table of nodes. The last of each is Alibaba's.
const (
	nodeName = "node|name|sn"
	nodeType = "gpu_type|model"
	nodeGPUs = "gpus|gpu"
)

func isNodeList(header []string) bool {
	return hasColumn(header, nodeName) && hasColumn(header, nodeType) && hasColumn(header, nodeGPUs) || isSinfo(header)
}

func (l *nodeList) readTable(text io.Reader, path string) error {
	file, err := table.Read(text, path, table.Locale{NoFlag: true})
	if err != nil {
		return err
	}
	header, err := file.Find(func(line table.Line) bool { return isNodeList(line.Cells) })
	if errors.Is(err, table.ErrNoHeader) {
		err = fmt.Errorf("%s: not a cluster: no header has the columns node, gpu_type and gpus; for Slurm's nodes, save the output of `%s`", path, sinfoCommand)
	}
	if err != nil {
		return err
	}
	t, err := file.Below(header)
	if err != nil {
		return err
	}
	read := l.readRows
	if !hasColumn(t.Header, nodeGPUs) {
		read = l.readSinfo
	}
	err = read(t)
	l.notes = append(t.Notes, l.notes...)
	return err
}

func (l *nodeList) readRows(t *table.Table) (err error) {
	var name, gpuType, gpus, mebibytes, gibibytes, bandwidth, unavailable, zone, rack table.Column
	resources := resourcesColumn(t)
	read := []table.Column{resources}
	for _, c := range []struct {
		column *table.Column
		names  string
	}{
		{&name, nodeName}, {&gpuType, nodeType}, {&gpus, nodeGPUs}, {&mebibytes, "gpu_memory|gpu_memory_mib|gpu_memory_mb"},
		{&gibibytes, "gpu_memory_gib|gpu_memory_gb"}, {&bandwidth, "bandwidth_gbps"}, {&unavailable, "unavailable"}, {&zone, "zone"}, {&rack, "rack"},
	} {
		*c.column, err = t.Column(strings.Split(c.names, "|")...)
		if err != nil {
			return err
		}
		read = append(read, *c.column)
	}
	for r := range t.Rows() {
		r.Need(gpus, "the number of GPUs, or 0")
		node := env.Node{
			Name: r.Text(name), Type: r.Label(gpuType), GPUs: r.Int(gpus), Zone: r.Label(zone), Rack: r.Label(rack),
			Memory: cmp.Or(r.Number(mebibytes), 1024*r.Number(gibibytes)), Bandwidth: r.Number(bandwidth), Resources: readResources(r, resources),
		}
		for _, item := range items(r.Text(unavailable)) {
			index, err := strconv.Atoi(item)
			if err != nil {
				r.Fail(unavailable, fmt.Errorf("%.40q is not the index of a GPU", item))
			}
			node.Unavailable = append(node.Unavailable, index)
		}
		if node.GPUs != 0 {
			r.Fail(table.Column{}, l.add(node, r.Line))
		}
		if r.Err() != nil {
			return r.Err()
		}
	}
	t.NoteIgnored("those read are node, gpu_type, gpus, gpu_memory, bandwidth_gbps, zone, rack, unavailable (as in 0|3) and resources (as in cpu=64|memory=512)", read...)
	return nil
}

// resourcesColumn finds the column only if a cell of it lists resources. Stored
// tables may have one of that name with other text, which has always been ignored.
func resourcesColumn(t *table.Table) table.Column {
	c, _ := t.Column("resources") // absent, if it stands twice
	for r := range t.Rows() {
		var amounts map[string]float64
		if fault := r.Try(func() { amounts = readResources(r, c) }); fault == nil && amounts != nil {
			return c
		}
	}
	return table.Column{}
}
