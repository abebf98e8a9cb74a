package main

import "weft.dev/weft"

// Config is the step's config. This plugin takes none.
type Config struct{}

func init() {
	weft.Register(weft.Plugin[Config]{
		Name:    "plugin-name",
		Version: "0.1.0",
		Summary: "plugin-summary",
		Needs:   needs,
		Assess:  assess,
	})
}

func needs(Config) (weft.Needs, error) {
	return weft.Needs{Kinds: []string{"Backup.example.com"}}, nil
}

func assess(_ Config, backup *weft.Snapshot) (weft.Verdict, error) {
	value, err := weft.Get[any](backup, "/status")
	switch status, _ := value.(map[string]any); {
	case len(status) == 0:
		return weft.NoStatus, err
	case status["phase"] == "Completed":
		return weft.Ready, nil
	case status["phase"] == "Failed":
		return weft.Failed("the backup has failed"), nil
	}
	return weft.Waiting("the backup has not completed"), nil
}

// Go requires a main, but Weft never calls it.
func main() {}
