//go:build cgo && linux

package gpu

import (
	"encoding/json"
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/NVIDIA/go-nvml/pkg/nvml/mock"
	"github.com/NVIDIA/go-nvml/pkg/nvml/mock/dgxa100"
	"github.com/NVIDIA/go-nvml/pkg/nvml/mock/server"
)

// machine returns go-nvml's DGX A100, with the calls that its mock leaves unset.
func machine() *server.Server {
	m := dgxa100.New()
	for _, device := range m.Devices {
		d := device.(*server.Device)
		d.GetUtilizationRatesFunc = func() (nvml.Utilization, nvml.Return) { return nvml.Utilization{Gpu: 40}, nvml.SUCCESS }
		d.GetMemoryInfo_v2Func = func() (nvml.Memory_v2, nvml.Return) {
			return nvml.Memory_v2{Total: d.MemoryInfo.Total, Used: 1200 << 20, Reserved: 500 << 20}, nvml.SUCCESS
		}
		d.GetTotalEccErrorsFunc = eccErrors(0, nvml.SUCCESS)
		d.GetRetiredPagesPendingStatusFunc = func() (nvml.EnableState, nvml.Return) { return 0, nvml.ERROR_NOT_SUPPORTED }
		d.GetRemappedRowsFunc = remappedRows(false, false)
	}
	return m
}

func eccErrors(count uint64, result nvml.Return) func(nvml.MemoryErrorType, nvml.EccCounterType) (uint64, nvml.Return) {
	return func(nvml.MemoryErrorType, nvml.EccCounterType) (uint64, nvml.Return) { return count, result }
}

func remappedRows(pending, failed bool) func() (int, int, bool, bool, nvml.Return) {
	return func() (int, int, bool, bool, nvml.Return) { return 0, 0, pending, failed, nvml.SUCCESS }
}

func read(t *testing.T, m *server.Server) []Status {
	t.Helper()
	driver, err := open(m)
	if err != nil {
		t.Fatal(err)
	}
	gpus, err := driver.Read()
	if err := errors.Join(err, driver.Close()); err != nil {
		t.Fatal(err)
	}
	return gpus
}

func TestStatusAsTheServerGetsIt(t *testing.T) {
	m := machine()
	m.Devices[0].(*server.Device).UUID = "GPU-a"
	second := m.Devices[1].(*server.Device)
	second.UUID = "GPU-b"
	second.GetUtilizationRatesFunc = func() (nvml.Utilization, nvml.Return) { return nvml.Utilization{}, nvml.ERROR_NOT_SUPPORTED }
	second.GetMigModeFunc = func() (int, int, nvml.Return) { return 0, 0, nvml.ERROR_NOT_SUPPORTED }
	second.GetMemoryInfo_v2Func = func() (nvml.Memory_v2, nvml.Return) {
		return nvml.Memory_v2{Total: 1 << 30, Used: math.MaxUint64}, nvml.SUCCESS
	}
	got, err := json.Marshal(read(t, m)[:2])
	want := `[{"index":0,"uuid":"GPU-a","memory_used":1200,"memory_total":40960,"utilisation":0.4,"healthy":true,"problem":""},` +
		`{"index":1,"uuid":"GPU-b","memory_used":0,"memory_total":1024,"healthy":true,"problem":""}]`
	if err != nil || string(got) != want {
		t.Errorf("got  %s, %v\nwant %s", got, err, want)
	}
}

func TestASickGPULeavesTheOthersHealthy(t *testing.T) {
	for want, sicken := range map[string]func(*server.Device){
		"uncorrected memory errors": func(d *server.Device) { d.GetTotalEccErrorsFunc = eccErrors(2, nvml.SUCCESS) },
		"fallen off the bus":        func(d *server.Device) { d.GetTotalEccErrorsFunc = eccErrors(0, nvml.ERROR_GPU_IS_LOST) },
		"ERROR_UNKNOWN":             func(d *server.Device) { d.GetTotalEccErrorsFunc = eccErrors(0, nvml.ERROR_UNKNOWN) },
		"reset to remap":            func(d *server.Device) { d.GetRemappedRowsFunc = remappedRows(true, false) },
		"could not remap":           func(d *server.Device) { d.GetRemappedRowsFunc = remappedRows(false, true) },
		"MIG is on":                 func(d *server.Device) { d.MigMode = nvml.DEVICE_MIG_ENABLE },
		"reset to retire": func(d *server.Device) {
			d.GetRetiredPagesPendingStatusFunc = func() (nvml.EnableState, nvml.Return) { return nvml.FEATURE_ENABLED, nvml.SUCCESS }
		},
	} {
		m := machine()
		sicken(m.Devices[3].(*server.Device))
		for _, g := range read(t, m) {
			if sick := g.Index == 3; g.Healthy == sick || strings.Contains(g.Problem, want) != sick {
				t.Errorf("%s on GPU 3: %+v", want, g)
			}
		}
	}
}

func TestALostGPUKeepsItsPlaceInTheInventory(t *testing.T) {
	m := machine()
	find := m.DeviceGetHandleByIndexFunc
	m.DeviceGetHandleByIndexFunc = func(index int) (nvml.Device, nvml.Return) {
		if index == 0 {
			return nil, nvml.ERROR_GPU_IS_LOST
		}
		return find(index)
	}
	gpus := read(t, m)
	var file strings.Builder
	if err := WriteInventory(&file, "dgx", "", gpus); err != nil || gpus[0].Healthy ||
		file.String() != "node,gpu_type,gpus,gpu_memory\ndgx,Mock NVIDIA A100-SXM4-40GB,8,40960\n" {
		t.Errorf("%+v gives %q, %v", gpus[0], file.String(), err)
	}
}

// A mock panics on a call that is not set, as the real library kills the process.
func TestAnOldDriverIsNotAskedWhatItLacks(t *testing.T) {
	m := machine()
	m.LookupSymbolFunc = func(string) error { return errors.New("undefined symbol") }
	for _, device := range m.Devices {
		d := device.(*server.Device)
		d.GetMemoryInfo_v2Func, d.GetRemappedRowsFunc, d.GetMigModeFunc = nil, nil, nil
	}
	if g := read(t, m)[0]; !g.Healthy || g.MemoryTotal != 40960 {
		t.Errorf("got %+v", g)
	}
}

func TestNoCallFollowsAFailedInit(t *testing.T) {
	for _, result := range []nvml.Return{nvml.ERROR_LIBRARY_NOT_FOUND, nvml.ERROR_DRIVER_NOT_LOADED, nvml.ERROR_LIB_RM_VERSION_MISMATCH} {
		if _, err := open(&mock.Interface{InitFunc: func() nvml.Return { return result }}); err == nil || !strings.Contains(err.Error(), "NVIDIA driver") {
			t.Errorf("%v gives %v", result, err)
		}
	}
}

func TestTheRealBindingWithoutItsLibrary(t *testing.T) {
	_, err := open(nvml.New(nvml.WithLibraryPath(t.TempDir() + "/libnvidia-ml.so.1")))
	if err == nil || !strings.Contains(err.Error(), "no NVIDIA driver") {
		t.Errorf("got %v", err)
	}
}
