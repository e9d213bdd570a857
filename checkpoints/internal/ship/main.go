// Ship copies a checkpoint without the parts that only --resume needs. `make policy` runs it.
package main

import (
	"log"
	"os"

	"github.com/roost/roost/checkpoints"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: ship FROM TO")
	}
	c, err := checkpoints.Load(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	c.Latest, c.Optimizer = nil, nil
	if err := c.Save(os.Args[2]); err != nil {
		log.Fatal(err)
	}
}
