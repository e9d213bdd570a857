package trace

import (
	"fmt"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/roost/roost/env"
)

var sameCluster = []string{
	"node,gpu_type,gpus,gpu_memory\nn0,A100,8,81920\nnode,gpu_type,gpus,gpu_memory\nn1,t4,2,\ncpu,,0,\n",
	"Our nodes\r\nGPUs;GPU type;Node;GPU memory\r\n8;a100;n0;81920,0\r\n2;T4;n1;\r\n",
	"{\n\t\"now\": 5,\n\t\"nodes\": [{\"name\": \"n0\", \"gpu_type\": \"a100\", \"gpus\": 8, \"gpu_memory\": 81920}, {\"name\": \"n1\", \"gpu_type\": \"t4\", \"gpus\": 2}]}",
	"# ours\nnodes:\n  - {name: n0, gpu_type: a100, gpus: 8, gpu_memory: 81920}\n  - name: n1\n    gpu_type: t4\n    gpus: 2\n",
	"- {name: n0, gpu_type: a100, gpus: 8, gpu_memory: 81920}\n- {name: n1, gpu_type: t4, gpus: 2}\n",
	"---\nnodes:\n- {name: n0, gpu_type: a100, gpus: 8, gpu_memory: 81920}\n---\n- {name: n1, gpu_type: t4, gpus: 2}\n---\n",
	"node,gpu_type,gpus,GPU memory (GB)\nn0,a100,8,80\nn1,t4,2,\n",
}

func TestEveryFormGivesTheSameNodes(t *testing.T) {
	want := []env.Node{{Name: "n0", Type: "a100", GPUs: 8, Memory: 81920}, {Name: "n1", Type: "t4", GPUs: 2}}
	for _, text := range sameCluster {
		if got, err := LoadCluster(save(t, filepath.Join(t.TempDir(), "a=b"), text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gives %v, %v", text, got, err)
		}
	}
	if got := clusterOf(DefaultCluster, nil).GPUs(); got != 48 {
		t.Errorf("the default cluster has %d GPUs", got)
	}
}

func TestClustersSayWhatTheyIgnored(t *testing.T) {
	for text, want := range map[string]string{
		"node,gpu_type,gpus,broken GPUs,\nn,t4,2,1,x":       `f: ignored the columns "broken GPUs, column 5"; those read are`,
		"node,gpu_type,gpus,resources\nn,t4,2,large":        `f: ignored the columns "resources"`,
		"NODELIST|STATE|GRES\nn|drain|gpu:t4:2":             `f: ignored the columns "STATE"`,
		"now: 5\nnodes: [{name: n, gpu_type: t4, gpus: 1}]": `f: ignored the keys "now"`,
	} {
		if _, notes, err := readCluster(strings.NewReader(text), "f"); err != nil || len(notes) != 1 || !strings.HasPrefix(notes[0], want) {
			t.Errorf("%q gives %q, %v", text, notes, err)
		}
	}
}

func TestSinfo(t *testing.T) {
	nodes, _, err := readCluster(strings.NewReader(`NODELIST|GRES
g[08-10,12],h|gpu:A100:4(S:0,1),shard:a100:32
g09|gpu:A100:4(S:0,1),shard:a100:32
cpu[1-9]|(null)
r[1-2]n[1]|gpu:2
mixed|gpu:t4:1,gpu:v100:2
cut|gpu:a100_1g.10gb:7,gpu:a100:1`), "f")
	var got []string
	for _, n := range nodes {
		got = append(got, fmt.Sprint(n.Name, "=", n.GPUs, n.Type))
	}
	const want = "h=4a100 g08=4a100 g09=4a100 g10=4a100 g12=4a100 r1n1=2gpu r2n1=2gpu mixed-t4=1t4 mixed-v100=2v100 cut=2a100"
	if strings.Join(got, " ") != want || err != nil {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestNodesResources(t *testing.T) {
	listed := map[string]float64{"cpu": 64, "memory": 512}
	for text, want := range map[string]map[string]float64{
		"node,gpu_type,gpus,resources\nn,t4,1,cpu=64|memory=512\nm,t4,1,":        listed,
		"- {name: n, gpu_type: t4, gpus: 1, resources: {cpu: 64, memory: 512}}":  listed,
		"node,gpu_type,gpus,resources\nn,t4,1,\"cpu=64,mem=512G\"\nm,t4,1,large": nil,
	} {
		if got, _, err := readCluster(strings.NewReader(text), "f"); err != nil || !reflect.DeepEqual(got[0].Resources, want) {
			t.Errorf("%q gives %v, %v", text, got, err)
		}
	}
}

func TestBadClustersNameThePlaceAndTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"node,gpu_type,gpus\nn,t4,1\nn,t4,1":                                    `f:3: the node "n" is repeated from line 2`,
		"node,gpu_type,gpus\nn,t4,-1":                                           "f:2: gpus: -1 is not between",
		"node,gpu_type,gpus\nn,t4,":                                             "f:2: gpus: the cell is empty",
		"NODELIST|GRES\ngpu[1-|gpu:4":                                           "f:2: NODELIST: \"gpu[1-\" is not a list of hosts",
		"NODELIST|GRES\ngpu[1-999999999]|gpu:4":                                 "more hosts than a cluster may have",
		"NODELIST|GRES\ng|gpu:t4:4+":                                            "does not give a count",
		"NODELIST|GRES\ng|gpu:t4:4\ng|gpu:t4:2":                                 `f:3: the node "g" is repeated`,
		"NODELIST GRES\ng gpu:t4:4":                                             "sinfo -N -o '%N|%G'",
		"nodes: []\n---\nkind: Node":                                            "f:3: not a cluster",
		`{"nodes": [{"name": "n", "gpu_type": "t4", "gpus": 1}]} {"nodes": []}`: "f: yaml:",
		"node,gpu_type,gpus\nn,t4,1e6\nm,t4,1e6":                                "f:3: the cluster passes the limit",
		"node,gpu_type,gpus,unavailable\nn,t4,2,0.5":                            "f:2: unavailable",
		"node;gpu_type;gpus;gpu_memory\nn;t4;1;15,360":                          "without grouped thousands",
		"node,gpu_type,gpus\n":                                                  "no node with a GPU",
		"node,gpu_type,gpus,resources\nn,t4,1,cpu\nm,t4,1,cpu=8":                "f:2: resources: \"cpu\" is not one NAME=AMOUNT",
		"job,submit\na,0":                                                       "not a cluster",
		`{"jobs": []}`:                                                          "not a cluster",
		"nodes:\n- {name: n, gpu_type: t4, gpus: many}":                         "f:2: gpus: it takes int",
		"nodes:\n- {name: n, gpu_type: t4, gpus: }":                             ":2: gpus: it is missing or empty",
		"nodes:\n- {name: n, gpu_type: t4, gpus: 1, ram: 1}":                    `unknown field "ram"`,
	} {
		if _, _, err := readCluster(strings.NewReader(text), "f"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
	if _, err := LoadCluster("absent.csv"); err == nil || !strings.Contains(err.Error(), "neither a file nor") {
		t.Errorf("got %v", err)
	}
}

func FuzzReadCluster(f *testing.F) {
	for _, text := range sameCluster {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if nodes, _, err := readCluster(strings.NewReader(text), "f"); err == nil {
			if _, err := env.NewCluster(nodes, tenStepsASecond); err != nil {
				t.Fatalf("accepted %v: %v", nodes, err)
			}
		}
	})
}
