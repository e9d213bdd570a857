//go:build cgo && linux

package gpu

import (
	"errors"
	"fmt"
	"strings"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

// Open connects to the machine's NVIDIA driver.
func Open() (Driver, error) { return open(nvml.New()) }

// open makes no call after a failed Init, since without the library any call
// kills the process.
func open(library nvml.Interface) (Driver, error) {
	switch result := library.Init(); result {
	case nvml.SUCCESS:
		return &driver{library}, nil
	case nvml.ERROR_LIBRARY_NOT_FOUND:
		return nil, errors.New("no NVIDIA driver: libnvidia-ml.so.1 was not found; in a container, use NVIDIA's container runtime")
	case nvml.ERROR_DRIVER_NOT_LOADED:
		return nil, errors.New("no NVIDIA driver: its library is installed, but its kernel module is not loaded")
	default:
		return nil, fmt.Errorf("the NVIDIA driver does not start: NVML returned error %d; nvidia-smi may say why", int(result))
	}
}

type driver struct{ library nvml.Interface }

func (d *driver) Close() error {
	if result := d.library.Shutdown(); result != nvml.SUCCESS {
		return fmt.Errorf("closing the NVIDIA driver: %w", result)
	}
	return nil
}

func (d *driver) Read() ([]Status, error) {
	count, result := d.library.DeviceGetCount()
	if result != nvml.SUCCESS {
		return nil, fmt.Errorf("counting the GPUs: %w", result)
	}
	if count == 0 {
		return nil, errors.New("the NVIDIA driver finds no GPU")
	}
	gpus := make([]Status, count)
	for index := range gpus {
		r := reading{library: d.library, Status: Status{Index: index}}
		if device, result := d.library.DeviceGetHandleByIndex(index); r.ok("finding the GPU", result) {
			r.identity(device)
			r.load(device)
			r.health(device)
		} else if len(r.problems) == 0 {
			r.problems = []string{"the driver does not support it"}
		}
		r.Healthy, r.Problem = len(r.problems) == 0, strings.Join(r.problems, "; ")
		gpus[index] = r.Status
	}
	return gpus, nil
}

// A reading gathers one GPU's status.
type reading struct {
	Status
	library  nvml.Interface
	problems []string
	lost     bool
}

// ok reports whether a call gave an answer. A card that lacks the feature is
// still healthy, and one that fails the call is not.
func (r *reading) ok(doing string, result nvml.Return) bool {
	switch result {
	case nvml.SUCCESS:
		return true
	case nvml.ERROR_NOT_SUPPORTED, nvml.ERROR_FUNCTION_NOT_FOUND:
	case nvml.ERROR_GPU_IS_LOST:
		r.note(!r.lost, "it has fallen off the bus")
		r.lost = true
	default:
		r.note(true, fmt.Sprintf("%s: %v", doing, result))
	}
	return false
}

// optional is ok for a figure that a container or a MIG set-up may keep from us.
func (r *reading) optional(doing string, result nvml.Return) bool {
	return result != nvml.ERROR_NO_PERMISSION && r.ok(doing, result)
}

func (r *reading) note(holds bool, problem string) {
	if holds {
		r.problems = append(r.problems, problem)
	}
}

// has guards calls that older drivers lack, since those too kill the process.
func (r *reading) has(symbol string) bool { return r.library.Extensions().LookupSymbol(symbol) == nil }

func (r *reading) identity(device nvml.Device) {
	if uuid, result := device.GetUUID(); r.ok("reading its UUID", result) {
		r.UUID = uuid
	}
	if name, result := device.GetName(); r.ok("reading its name", result) {
		r.Type = name
	}
}

func (r *reading) load(device nvml.Device) {
	if rates, result := device.GetUtilizationRates(); r.optional("reading its utilisation", result) && rates.Gpu <= 100 {
		r.Utilisation = new(float64(rates.Gpu) / 100)
	}
	// The older call counts what the driver reserves for itself as used.
	if r.has("nvmlDeviceGetMemoryInfo_v2") {
		if memory, result := device.GetMemoryInfo_v2(); result == nvml.SUCCESS {
			r.setMemory(memory.Used, memory.Total)
			return
		}
	}
	if memory, result := device.GetMemoryInfo(); r.optional("reading its memory", result) {
		r.setMemory(memory.Used, memory.Total)
	}
}

func (r *reading) setMemory(used, total uint64) {
	r.MemoryTotal = float64(total >> 20)
	if used <= total { // all ones stands for "not available"
		r.MemoryUsed = float64(used >> 20)
	}
}

func (r *reading) health(device nvml.Device) {
	count, result := device.GetTotalEccErrors(nvml.MEMORY_ERROR_TYPE_UNCORRECTED, nvml.VOLATILE_ECC)
	r.note(r.optional("reading its memory errors", result) && count > 0,
		fmt.Sprintf("uncorrected memory errors since the driver was loaded: %d", count))

	retiring, result := device.GetRetiredPagesPendingStatus()
	r.note(r.optional("reading its retired pages", result) && retiring == nvml.FEATURE_ENABLED,
		"it needs a reset to retire bad memory pages")

	if r.has("nvmlDeviceGetRemappedRows") {
		if _, _, pending, failed, result := device.GetRemappedRows(); r.optional("reading its remapped rows", result) {
			r.note(pending, "it needs a reset to remap bad memory rows")
			r.note(failed, "it could not remap a bad memory row")
		}
	}
	if r.has("nvmlDeviceGetMigMode") {
		mode, _, result := device.GetMigMode()
		r.note(r.optional("reading its MIG mode", result) && mode == nvml.DEVICE_MIG_ENABLE,
			"MIG is on, so no job can have the whole GPU")
	}
}
