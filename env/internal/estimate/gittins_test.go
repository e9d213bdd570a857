package estimate

import "testing"

func TestWorkPerEndFollowsTheShapeOfTheDistribution(t *testing.T) {
	const hour = 1.0 / 24 // of the scale
	steady, mixed := endingAt(8*hour), endingAt(100*hour)
	for b, weight := range endingAt(hour / 4) {
		mixed[b] = (mixed[b] + weight) / 2
	}
	perEnd := func(p *histogram, age float64) float64 { return believe(p, age, day).PerEnd / hour }

	if fresh, old := perEnd(&steady, 0), perEnd(&steady, 4*hour); fresh < 4 || fresh > 8 || old >= fresh {
		t.Errorf("jobs of 8 h take %.2f h for each end when new and %.2f h at 4 h; want nearly 8, and then less", fresh, old)
	}
	if fresh := perEnd(&mixed, 0); fresh < 0.25 || fresh > 1 {
		t.Errorf("if half the jobs end in 15 min, a new one takes %.2f h for each end; want about 0.5", fresh)
	}
	if survivor := perEnd(&mixed, hour); survivor < 50 {
		t.Errorf("one that outlived them takes %.2f h for each end; want most of the others' 100", survivor)
	}
}
