package spec_test

import (
	"encoding/json"
	"fmt"

	"github.com/reins/reins/spec"
)

func Example() {
	var schema struct{ Title string }
	if text, err := spec.Files.ReadFile("run.schema.json"); err == nil && json.Unmarshal(text, &schema) == nil {
		fmt.Println(schema.Title)
	}
	// Output: A reins run spec
}
