package main

import (
	"fmt"
	"strings"

	"weft.dev/weft"
)

// Config is the step's config. Weft checks it against this type before anything runs.
type Config struct {
	Registry string `json:"registry,omitempty" description:"Where new images come from; registry.example.com by default."`
}

func init() {
	weft.Register(weft.Plugin[Config]{
		Name:     "plugin-name",
		Version:  "0.1.0",
		Summary:  "plugin-summary",
		Defaults: Config{Registry: "registry.example.com"},
		Review:   review,
	})
}

func review(config Config, plan weft.Plan) error {
	for _, change := range plan.Changes {
		for _, image := range change.NewImages() {
			if !strings.HasPrefix(image, config.Registry+"/") {
				change.ReportError("", fmt.Sprintf("`%s` is not from %s", image, config.Registry))
			}
		}
	}
	return nil
}

// Go requires a main, but Weft never calls it.
func main() {}
