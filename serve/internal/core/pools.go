package core

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strings"

	"github.com/roost/roost/serve/internal/journal"
)

// poolPrefix begins the keys of the stored values that hold pools.
const poolPrefix = "pool/"

// unknownPool is that of a job which was never seen to wait. As with a pool that has been forgotten,
// a replay gives it only the nodes on which it ran.
const unknownPool = "?"

// maxPoolBytes bounds the pools that are kept: some hundreds, in a cluster of 300 nodes.
const maxPoolBytes = 4 << 20

// pools are the sets of nodes that jobs were allowed, as by a selector or a partition. A replay that
// let a job go elsewhere would flatter Roost. Many jobs have the same, so each is stored once.
type pools struct {
	byKey map[string]*pool
	bytes int
}

type pool struct {
	nodes []string
	bytes int
	round uint64 // the latest in which a job had it
}

func (ps *pools) load(log *journal.Journal) error {
	ps.byKey = map[string]*pool{}
	return log.Each(journal.Values, poolPrefix, func(key string, value []byte) error {
		ps.add(strings.TrimPrefix(key, poolPrefix), string(value))
		return nil
	})
}

func (ps *pools) add(key, text string) {
	ps.byKey[key], ps.bytes = &pool{nodes: strings.Fields(text), bytes: len(text)}, ps.bytes+len(text)
}

// note returns the key of a job's pool, given that which it had before. A pool changes as nodes come
// and go, so the old one stands while its size does.
func (ps *pools) note(e *edit, key string, nodes []string, round uint64) string {
	if len(nodes) == 0 {
		return ""
	}
	if old := ps.byKey[key]; old == nil || len(old.nodes) != len(nodes) {
		text := strings.Join(nodes, " ")
		sum := sha256.Sum256([]byte(text))
		key = hex.EncodeToString(sum[:8])
		if ps.byKey[key] == nil {
			ps.add(key, text)
			e.put(journal.Values, poolPrefix+key, []byte(text))
		}
	}
	ps.byKey[key].round = round
	return key
}

// trim forgets the pools that have been out of use for longest.
func (ps *pools) trim(e *edit, round uint64) {
	if ps.bytes <= maxPoolBytes {
		return
	}
	for _, key := range slices.SortedFunc(maps.Keys(ps.byKey), func(a, b string) int { return int(ps.byKey[a].round - ps.byKey[b].round) }) {
		if p := ps.byKey[key]; ps.bytes > maxPoolBytes && p.round != round {
			ps.bytes -= p.bytes
			delete(ps.byKey, key)
			e.put(journal.Values, poolPrefix+key, nil)
		}
	}
}
