package inventory

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// The node annotations in which HAMi lists the cards, and an operator those that are to get no new pod.
const (
	hamiRegister = "hami.io/node-nvidia-register"
	hamiCordon   = "hami.io/device-cordon"
)

type hamiDevice struct {
	ID      string  `json:"id"`
	Splits  int     `json:"count"`
	Memory  float64 `json:"devmem"` // MiB
	Type    string  `json:"type"`
	Healthy bool    `json:"health"`
}

func hamiCards(register, cordon string) ([]Card, error) {
	devices, err := parseRegister(register)
	if err != nil {
		return nil, fmt.Errorf("annotation %s: %w", hamiRegister, err)
	}
	// HAMi lists them in another order each time.
	slices.SortFunc(devices, func(a, b hamiDevice) int { return strings.Compare(a.ID, b.ID) })
	cards, cordoned := make([]Card, len(devices)), strings.Fields(strings.ReplaceAll(cordon, ",", " "))
	for i, d := range devices {
		cards[i] = Card{ID: d.ID, Lost: !d.Healthy || slices.Contains(cordoned, d.ID), Shareable: d.Splits > 1, product: strings.TrimPrefix(d.Type, "NVIDIA-"), memory: d.Memory}
	}
	return cards, nil
}

// parseRegister reads a JSON list, or the UUID,SPLITS,MEMORY,CORES,TYPE,NUMA,HEALTHY:…
// of older versions of HAMi.
func parseRegister(text string) (devices []hamiDevice, err error) {
	text = strings.TrimSpace(text)
	if strings.HasPrefix(text, "[") {
		err = json.Unmarshal([]byte(text), &devices)
		return devices, err
	}
	for entry := range strings.SplitSeq(strings.TrimSuffix(text, ":"), ":") {
		fields := strings.Split(entry, ",")
		if len(fields) < 7 {
			return nil, fmt.Errorf("%.60q has fewer than 7 fields", entry)
		}
		splits, errSplits := strconv.Atoi(fields[1])
		memory, errMemory := strconv.Atoi(fields[2])
		if errSplits != nil || errMemory != nil {
			return nil, fmt.Errorf("%.60q has no whole number for its splits or its memory", entry)
		}
		devices = append(devices, hamiDevice{fields[0], splits, float64(memory), fields[4], fields[6] == "true"})
	}
	return devices, nil
}
