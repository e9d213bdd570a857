//go:build !cgo || !linux

package gpu

import "errors"

// Open always fails in this build, which has no NVML.
func Open() (Driver, error) {
	return nil, errors.New("this build cannot reach an NVIDIA driver: build roost-node on Linux with CGO_ENABLED=1 and a C compiler")
}
