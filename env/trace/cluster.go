package trace

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/roost/roost/env"
	"github.com/roost/roost/internal/textfile"
)

// DefaultCluster is 48 GPUs of the built-in catalogue's five types: small
// enough that a default workload queues, and mixed so that placement matters.
const DefaultCluster = "t4=2x4,v100=2x8,a10=2x4,a100=1x8,h100=1x8"

// maxNodeDocument bounds a cluster in JSON or YAML, in bytes. Such a file is
// parsed whole, into many times its size; a larger cluster fits in a table, which is streamed.
const maxNodeDocument = 16 << 20

var startsAsDocument = regexp.MustCompile(`^\s*[{[]|(?m)^(nodes\s*:|\s*-\s+["{\w]+.*:)`)

// LoadCluster returns the nodes of a cluster that is given as TYPE=NODESxGPUS,…
// or as the path of a file. The file is a table with the columns node, gpu_type
// and gpus, and perhaps others of env.Node's; or the output of sinfo; or
// Alibaba's node list; or a list of env.Node in JSON or YAML, bare or under "nodes".
// A table's rows with 0 GPUs are left out.
func LoadCluster(specOrPath string) ([]env.Node, error) {
	nodes, _, err := LoadClusterWithNotes(specOrPath)
	return nodes, err
}

// LoadClusterWithNotes is [LoadCluster] that also says what it ignored or assumed.
func LoadClusterWithNotes(specOrPath string) (nodes []env.Node, notes []string, err error) {
	if _, err := os.Stat(specOrPath); err != nil && strings.Contains(specOrPath, "=") {
		nodes, err = env.ParseCluster(specOrPath)
		return nodes, nil, err
	}
	text, err := textfile.Open(specOrPath)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil, fmt.Errorf("cluster: %q is neither a file nor TYPE=NODESxGPUS, as in v100=2x8", specOrPath)
	}
	if err != nil {
		return nil, nil, err
	}
	defer text.Close()
	return readCluster(text, specOrPath)
}

func readCluster(text io.Reader, path string) (nodes []env.Node, notes []string, err error) {
	buffered := bufio.NewReader(text)
	list := &nodeList{lines: map[string]int{}}
	read := list.readTable
	if head, _ := buffered.Peek(4096); startsAsDocument.Match(head) {
		read = list.readDocuments
	}
	if err := read(buffered, path); err != nil {
		return nil, nil, err
	}
	if len(list.nodes) == 0 {
		return nil, nil, errors.New(strings.Join(append([]string{path + ": the cluster has no node with a GPU"}, list.notes...), "; "))
	}
	for _, note := range list.notes {
		notes = append(notes, path+": "+note)
	}
	return list.nodes, notes, nil
}

type nodeList struct {
	nodes []env.Node
	lines map[string]int // by name
	gpus  int
	notes []string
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

// note adds one, unless it is there already.
func (l *nodeList) note(text string) {
	if !slices.Contains(l.notes, text) {
		l.notes = append(l.notes, text)
	}
}

// readDocuments reads YAML, of which JSON is a part, since that parser knows lines.
func (l *nodeList) readDocuments(text io.Reader, path string) error {
	data, err := io.ReadAll(io.LimitReader(text, maxNodeDocument+1))
	if len(data) > maxNodeDocument {
		err = fmt.Errorf("the file passes the limit of %d MiB; write the nodes as a table", maxNodeDocument>>20)
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); err == nil; {
		var document yaml.Node
		err = decoder.Decode(&document)
		if err == nil && document.Content[0].ShortTag() != "!!null" {
			if err := l.readDocument(document.Content[0], path); err != nil {
				return err
			}
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return fmt.Errorf("%s: %w", path, err)
}

func (l *nodeList) readDocument(root *yaml.Node, path string) error {
	var snapshot struct {
		Nodes  []yaml.Node
		Others map[string]yaml.Node `yaml:",inline"`
	}
	if root.Decode(&snapshot.Nodes) != nil && root.Decode(&snapshot) != nil || snapshot.Nodes == nil {
		return fmt.Errorf(`%s:%d: not a cluster: it is not a list of nodes, and has no one list under "nodes"`, path, root.Line)
	}
	if len(snapshot.Others) > 0 {
		l.note(fmt.Sprintf("ignored the keys %.200q; only nodes is read", strings.Join(slices.Sorted(maps.Keys(snapshot.Others)), ", ")))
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
	if fields["gpus"] == nil {
		return node, errors.New("gpus: it is missing or empty; give the number of GPUs")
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
	} else if err != nil {
		err = errors.New(strings.TrimPrefix(err.Error(), "json: "))
	}
	return node, err
}
