package trace

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/roost/roost/env"
	"github.com/roost/roost/internal/table"
	"github.com/roost/roost/internal/textfile"
)

// DefaultCluster is 48 GPUs of the built-in catalogue's five types: small
// enough that a default workload queues, and mixed so that placement matters.
const DefaultCluster = "t4=2x4,v100=2x8,a10=2x4,a100=1x8,h100=1x8"

// maxNodeDocument bounds a cluster in JSON or YAML, in bytes. Such a file is
// parsed whole, into many times its size; a larger cluster fits in a table, which is streamed.
const maxNodeDocument = 16 << 20

// The columns of a table of nodes. The last of each is Alibaba's.
const (
	nodeName = "node|name|sn"
	nodeType = "gpu_type|model"
	nodeGPUs = "gpus|gpu"
)

var startsAsDocument = regexp.MustCompile(`^\s*[{[]|(?m)^(nodes\s*:|\s*-\s+["{\w]+.*:)`)

// LoadCluster returns the nodes of a cluster that is given as TYPE=NODESxGPUS,…
// or as the path of a file. The file is a table with the columns node, gpu_type
// and gpus, and perhaps gpu_memory, bandwidth_gbps, unavailable and resources; or
// Alibaba's node list; or a list of env.Node in JSON or YAML, bare or under "nodes".
// A table's rows with 0 GPUs are left out.
func LoadCluster(specOrPath string) ([]env.Node, error) {
	if _, err := os.Stat(specOrPath); err != nil && strings.Contains(specOrPath, "=") {
		return env.ParseCluster(specOrPath)
	}
	text, err := textfile.Open(specOrPath)
	if errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("cluster: %q is neither a file nor TYPE=NODESxGPUS, as in v100=2x8", specOrPath)
	}
	if err != nil {
		return nil, err
	}
	defer text.Close()
	return readCluster(text, specOrPath)
}

func readCluster(text io.Reader, path string) ([]env.Node, error) {
	buffered := bufio.NewReader(text)
	list := &nodeList{lines: map[string]int{}}
	read := list.readTable
	if head, _ := buffered.Peek(4096); startsAsDocument.Match(head) {
		read = list.readDocument
	}
	if err := read(buffered, path); err != nil {
		return nil, err
	}
	if len(list.nodes) == 0 {
		return nil, fmt.Errorf("%s: the cluster has no node with a GPU", path)
	}
	return list.nodes, nil
}

type nodeList struct {
	nodes []env.Node
	lines map[string]int // by name
	gpus  int
}

func (l *nodeList) add(node env.Node, line int) error {
	if err := node.Validate(); err != nil {
		return err
	}
	if first, taken := l.lines[node.Name]; taken {
		return fmt.Errorf("the node %.60q is repeated from line %d", node.Name, first)
	}
	l.gpus += node.GPUs
	if l.gpus > env.MaxGPUs {
		return fmt.Errorf("the cluster passes the limit of %d GPUs", env.MaxGPUs)
	}
	node.Type = strings.ToLower(node.Type)
	l.nodes, l.lines[node.Name] = append(l.nodes, node), line
	return nil
}

func isNodeList(header []string) bool {
	return hasColumn(header, nodeName) && hasColumn(header, nodeType) && hasColumn(header, nodeGPUs)
}

func (l *nodeList) readTable(text io.Reader, path string) error {
	file, err := table.Read(text, path, table.Locale{NoFlag: true})
	if err != nil {
		return err
	}
	head := file.Head()
	at := slices.IndexFunc(head, func(line table.Line) bool { return isNodeList(line.Cells) })
	if at < 0 {
		return fmt.Errorf("%s: not a cluster: no header has the columns node, gpu_type and gpus", path)
	}
	t, err := file.Below(head[at])
	if err != nil {
		return err
	}
	var name, gpuType, gpus, memory, bandwidth, unavailable table.Column
	for _, c := range []struct {
		column *table.Column
		names  string
	}{
		{&name, nodeName}, {&gpuType, nodeType}, {&gpus, nodeGPUs},
		{&memory, "gpu_memory|gpu_memory_mib"}, {&bandwidth, "bandwidth_gbps"}, {&unavailable, "unavailable"},
	} {
		*c.column, err = t.Column(strings.Split(c.names, "|")...)
		if err != nil {
			return err
		}
	}
	resources := resourcesColumn(t)
	for r := range t.Rows(table.Column{}) {
		node := env.Node{
			Name: r.Text(name), Type: r.Label(gpuType), GPUs: r.Int(gpus),
			Memory: r.Number(memory), Bandwidth: r.Number(bandwidth), Resources: readResources(r, resources),
		}
		for _, item := range items(r.Text(unavailable)) {
			index, err := strconv.Atoi(item)
			if err != nil {
				r.Fail(unavailable, fmt.Errorf("%.40q is not the index of a GPU", item))
			}
			node.Unavailable = append(node.Unavailable, index)
		}
		if node.GPUs != 0 || r.Missing(gpus) {
			r.Fail(table.Column{}, l.add(node, r.Line))
		}
		if r.Err() != nil {
			return r.Err()
		}
	}
	return nil
}

// resourcesColumn finds the column only if a cell of it lists resources. Stored
// tables may have one of that name with other text, which has always been ignored.
func resourcesColumn(t *table.Table) table.Column {
	c, _ := t.Column("resources") // absent, if it stands twice
	for r := range t.Rows(table.Column{}) {
		var amounts map[string]float64
		if fault := r.Try(func() { amounts = readResources(r, c) }); fault == nil && amounts != nil {
			return c
		}
	}
	return table.Column{}
}

// readDocument reads YAML, of which JSON is a part, since that parser knows lines.
func (l *nodeList) readDocument(text io.Reader, path string) error {
	data, err := io.ReadAll(io.LimitReader(text, maxNodeDocument+1))
	if len(data) > maxNodeDocument {
		err = fmt.Errorf("the file passes the limit of %d MiB; write the nodes as a table", maxNodeDocument>>20)
	}
	var root yaml.Node
	if err == nil {
		err = yaml.Unmarshal(data, &root)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	var snapshot struct{ Nodes []yaml.Node }
	if root.Decode(&snapshot.Nodes) != nil && root.Decode(&snapshot) != nil || snapshot.Nodes == nil {
		return fmt.Errorf(`%s: not a cluster: it is not a list of nodes, and has none under "nodes"`, path)
	}
	for _, item := range snapshot.Nodes {
		node, err := decodeNode(&item)
		if err == nil {
			err = l.add(node, item.Line)
		}
		if err != nil {
			return fmt.Errorf("%s:%d: %w", path, item.Line, err)
		}
	}
	return nil
}

// decodeNode goes by way of JSON, whose names are those of env.Node's tags.
func decodeNode(item *yaml.Node) (node env.Node, err error) {
	var fields map[string]any
	if item.Decode(&fields) != nil {
		return node, errors.New("a node is a mapping that gives name, gpu_type and gpus, each once")
	}
	data, err := json.Marshal(fields)
	if err != nil {
		return node, errors.New("a node's values are text, finite numbers or lists of them")
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&node)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = fmt.Errorf("%s: it takes %s, not a %s", wrong.Field, wrong.Type, wrong.Value)
	}
	return node, err
}
