package fleet

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/roost/roost/env"
	"github.com/roost/roost/env/profile"
)

// An Episode is all that a worker needs to build a gym.
type Episode struct {
	Cluster *env.Cluster
	Jobs    []env.Job
	Options env.Options
}

// A bundle is a run's episodes, which travel as gzipped JSON. Episodes refer to
// clusters, and clusters to profiles, by index, since most share theirs.
type (
	bundle struct {
		Profiles []string         `json:"profiles"` // in Roost's format
		Clusters []bundledCluster `json:"clusters"`
		Episodes []bundledEpisode `json:"episodes"`
	}
	bundledCluster struct {
		Profile int        `json:"profile"`
		Nodes   []env.Node `json:"nodes"`
	}
	bundledEpisode struct {
		Cluster int         `json:"cluster"`
		Options env.Options `json:"options"`
		Jobs    []env.Job   `json:"jobs"`
	}
)

func encodeEpisodes(episodes []Episode) ([]byte, error) {
	var b bundle
	profiles, clusters := map[*profile.Profile]int{}, map[*env.Cluster]int{}
	for _, e := range episodes {
		speeds := e.Cluster.Profile()
		if _, seen := profiles[speeds]; !seen {
			var text strings.Builder
			if err := speeds.Write(&text); err != nil {
				return nil, err
			}
			profiles[speeds], b.Profiles = len(b.Profiles), append(b.Profiles, text.String())
		}
		if _, seen := clusters[e.Cluster]; !seen {
			clusters[e.Cluster] = len(b.Clusters)
			b.Clusters = append(b.Clusters, bundledCluster{profiles[speeds], e.Cluster.Nodes()})
		}
		b.Episodes = append(b.Episodes, bundledEpisode{clusters[e.Cluster], replaceUp(e.Options, math.Inf(1), neverUp), e.Jobs})
	}
	var data bytes.Buffer
	zipped, _ := gzip.NewWriterLevel(&data, gzip.BestSpeed) // fails only for an unknown level
	err := cmp.Or(json.NewEncoder(zipped).Encode(b), zipped.Close())
	return data.Bytes(), err
}

func decodeEpisodes(data []byte) ([]*env.Gym, error) {
	text, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	var b bundle
	decoder := json.NewDecoder(text)
	decoder.DisallowUnknownFields() // a worker that ignored a job's field would play another game
	if err := decoder.Decode(&b); err != nil {
		return nil, err
	}
	profiles := make([]*profile.Profile, len(b.Profiles))
	for i, text := range b.Profiles {
		profiles[i], err = profile.Read(strings.NewReader(text))
		if err != nil {
			return nil, fmt.Errorf("profiles[%d]: %w", i, err)
		}
	}
	clusters := make([]*env.Cluster, len(b.Clusters))
	for i, c := range b.Clusters {
		if c.Profile < 0 || c.Profile >= len(profiles) {
			return nil, fmt.Errorf("clusters[%d]: there is no profile %d", i, c.Profile)
		}
		clusters[i], err = env.NewCluster(c.Nodes, profiles[c.Profile])
		if err != nil {
			return nil, fmt.Errorf("clusters[%d]: %w", i, err)
		}
	}
	gyms := make([]*env.Gym, len(b.Episodes))
	for i, e := range b.Episodes {
		if e.Cluster < 0 || e.Cluster >= len(clusters) {
			return nil, fmt.Errorf("episodes[%d]: there is no cluster %d", i, e.Cluster)
		}
		gyms[i], err = env.NewGym(clusters[e.Cluster], e.Jobs, replaceUp(e.Options, neverUp, math.Inf(1)))
		if err != nil {
			return nil, fmt.Errorf("episodes[%d]: %w", i, err)
		}
	}
	return gyms, nil
}

// neverUp stands for the end of an outage that has none, as JSON has no infinity.
const neverUp = math.MaxFloat64

// replaceUp returns options in which the outages that ended at one time end at another.
func replaceUp(o env.Options, from, to float64) env.Options {
	if o.Failures == nil {
		return o
	}
	failures := *o.Failures
	failures.Outages = slices.Clone(failures.Outages)
	for i := range failures.Outages {
		if failures.Outages[i].Up == from {
			failures.Outages[i].Up = to
		}
	}
	o.Failures = &failures
	return o
}

// digest is spelt as the object store spells its own.
func digest(data []byte) string {
	hash := sha256.New()
	hash.Write(data)
	return jetstream.GetObjectDigestValue(hash)
}
