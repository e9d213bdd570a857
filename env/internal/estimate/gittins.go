package estimate

// attempt is the work, in seconds, that any run is charged for before it can end. Without it, the
// few jobs that fail at once would make every new job seem worth a stop. Of 1, 5 and 20 minutes
// this costs least on the training logs.
const attempt = 60

// perEnd returns the least work that is expected for each end, over all the ages at which a job
// could be given up: the inverse of its index after Gittins (1979). To serve jobs in that order
// gives one server the least mean completion time (Aalto, Ayesta and Righter, 2009).
//
// The job has yet to pass the point first, and mass is the weight from there on. It counts as
// standing at the point before, so the figure changes only as its age passes a point.
func perEnd(p *histogram, first int, mass, scale float64) float64 {
	from := 0.0
	if first > 0 {
		from = points[first-1]
	}
	work, ends := mass*attempt/scale, 0.0
	bestWork, bestEnds := 1.0, 0.0
	for b := first; b < len(points) && work*bestEnds < bestWork*mass; b++ {
		work += (points[b] - from) * (mass - ends - p[b]/2)
		ends, from = ends+p[b], points[b]
		if work*bestEnds < bestWork*ends {
			bestWork, bestEnds = work, ends
		}
	}
	return step(bestWork / bestEnds)
}
