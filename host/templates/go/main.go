package main

import "weft.dev/weft"

// Config is the step's config. Weft checks it against this type before anything runs.
type Config struct {
	Key   string `json:"key,omitempty" description:"The label's key; 'team' by default."`
	Value string `json:"value,omitempty" description:"The label's value; 'platform' by default."`
}

func init() {
	weft.Register(weft.Plugin[Config]{
		Name:     "plugin-name",
		Version:  "0.1.0",
		Summary:  "plugin-summary",
		Defaults: Config{Key: "team", Value: "platform"},
		Needs:    needs,
		Visit:    visit,
	})
}

func needs(Config) (weft.Needs, error) {
	return weft.Needs{Write: []string{"/metadata/labels"}}, nil
}

func visit(config Config, object *weft.Object) error {
	_, found, err := object.Label(config.Key)
	if found || err != nil {
		return err
	}
	return object.SetLabel(config.Key, config.Value)
}

// Go requires a main, but Weft never calls it.
func main() {}
