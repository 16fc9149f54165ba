package jsonv_test

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/reins/reins/internal/parse/jsonv"
)

func parse(text string) jsonv.Value { return new(jsonv.Doc).Parse([]byte(text)) }

func TestOnlyOneWholeObjectParses(t *testing.T) {
	for _, text := range []string{
		``, `null`, `[]`, `"a"`, `{`, `{"a":}`, `{"a":1,}`, `{"a":[1,]}`, `{"a":[,1]}`, `{"a":01}`, `{"a":"\x"}`, "{\"a\":\"\n\"}",
		`{"a":tru}`, `{}{}`, `{} x`, `{} 1`, `{"a":1}}`, `{"a":[1 2]}`, `{"a":` + strings.Repeat("[", 1e5),
	} {
		if parse(text).Exists() {
			t.Errorf("%.40q parsed", text)
		}
	}
	if !parse(` { "a" : [ 1 , "b" ] , "c" : { } } `).Get("c").IsObject() {
		t.Error("white space got in the way")
	}
}

func TestWrongTypesAreAbsent(t *testing.T) {
	v := parse(`{"s":"","n":3,"minus":-1,"f":1.5,"huge":1e999,"null":null,"t":true,"e\u0073c":"x","list":[1,"a",2,{"k":"b"}]}`)
	counts := func(key string) bool { _, ok := v.Get(key).Count(); return ok }
	floats := func(key string) bool { _, ok := v.Get(key).Float(); return ok }
	var items string
	for item := range v.Get("list").Items() {
		items += item.Str() + item.Get("k").Str()
	}
	for name, holds := range map[string]bool{
		"an empty string is present": v.Get("s").Ptr() != nil,
		"null is absent":             !v.Get("null").Exists() && v.Get("null").Ptr() == nil,
		"keys keep their case":       !v.Get("S").Exists(),
		"keys are unescaped":         v.Get("esc").Is("x"),
		"a number is no string":      v.Get("n").Ptr() == nil && !v.Get("n").Get("x").Exists(),
		"counts":                     counts("n") && !counts("minus") && !counts("f") && !counts("s"),
		"floats":                     floats("n") && floats("f") && !floats("huge"),
		"booleans":                   v.Get("t").True() && !v.Get("n").True(),
		"items":                      items == "ab",
	} {
		if !holds {
			t.Error(name)
		}
	}
}

func TestBulkDoesNotHideLaterFields(t *testing.T) {
	deep := strings.Repeat("[", 5000) + strings.Repeat("]", 5000)
	wide := strings.Repeat(`"",`, 200_000)
	v := parse(`{"deep":` + deep + `,"wide":[` + wide + `""],"type":"result"}`)
	if !v.Get("type").Is("result") {
		t.Error("the last field was lost")
	}
}

func TestPrefixIsTheStartOfTheString(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	pieces := []string{"a", "text", "é", "😀", `\n`, `\\`, `\"`, `\u00e9`, `\ud83d\ude00`, `\\u0041`, `\\ud83d`, `\u0000`}
	for range 5000 {
		literal := `"`
		for range rng.IntN(150) {
			literal += pieces[rng.IntN(len(pieces))]
		}
		literal += `"`
		var whole string
		if err := json.Unmarshal([]byte(literal), &whole); err != nil {
			t.Fatal(err)
		}
		v, limit := parse(`{"s":`+literal+`}`).Get("s"), rng.IntN(200)
		if got := v.Prefix(limit); v.Str() != whole || got != jsonv.Cut(whole, limit) {
			t.Fatalf("%s cut at %d gave %q", literal, limit, got)
		}
		var got string
		if err := json.Unmarshal(v.Literal(limit, new([]byte)), &got); err != nil || got != jsonv.Cut(whole, limit) {
			t.Fatalf("%s cut at %d gave a literal of %q: %v", literal, limit, got, err)
		}
	}
}

func TestStringsAreRepairedAndOutliveTheFrame(t *testing.T) {
	var doc jsonv.Doc
	src := []byte("{\"bad\":\"a\xffb\\ud800\",\"good\":\"kept\"}")
	v := doc.Parse(src)
	bad, good := v.Get("bad").Str(), v.Get("good").Str()
	clear(src)
	doc.Parse([]byte(`{"good":"other"}`)).Get("good").Str()
	if bad != "a\ufffdb\ufffd" || good != "kept" {
		t.Errorf("got %q and %q", bad, good)
	}
}
