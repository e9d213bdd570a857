package env

// RoomAt returns when a waiting job is expected to fit on so many GPUs of a type, by every rule of
// admission, if nothing else starts: now if it does, and +Inf if no end would make room.
func (s *State) RoomAt(r *Request, t, gpus int) float64 {
	if s.Place(r, t, gpus) != nil {
		return s.Now()
	}
	key := fit{r.shape, finite(r.RunTimeAs(t, gpus, 1)), finite(r.RunTimeAs(t, gpus, 2)), t, gpus, r.Memory + r.PeakMemory}
	at, known := s.fits[key]
	if !known {
		if s.fits == nil {
			s.fits = map[fit]float64{}
		}
		at = s.guard.firstFit(&s.running, r, t, gpus)
		s.fits[key] = at
	}
	return max(at, s.Now())
}

// A fit is all that [guard.firstFit] reads of a job. Most of a long queue has a few between them.
type fit struct {
	shape          int32
	packs, spreads bool
	kind, gpus     int
	memory         float64
}
