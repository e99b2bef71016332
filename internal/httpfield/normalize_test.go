package httpfield_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/corralcache/corral/internal/httpfield"
)

type appender func([]byte, []string) []byte

var appenders = map[string]appender{
	"AppendList":      httpfield.AppendList,
	"AppendLanguages": httpfield.AppendLanguages,
	"AppendBaggage":   httpfield.AppendBaggage,
	"AppendForwarded": httpfield.AppendForwarded,
}

// appended returns what appendField adds to a key.
func appended(t *testing.T, appendField appender, field []string) string {
	t.Helper()
	added, ok := strings.CutPrefix(string(appendField([]byte("Key"), field)), "Key")
	if !ok {
		t.Errorf("%q: changed dst to %q", field, added)
	}
	return added
}

func checkAppends(t *testing.T, appendField appender, normalized map[string]string, verbatim ...string) {
	t.Helper()
	for _, text := range verbatim {
		normalized[text] = "\n" + text
	}
	for text, want := range normalized {
		check(t, text, appended(t, appendField, lines(text)), want)
	}
}

func TestAppendList(t *testing.T) {
	checkAppends(t, httpfield.AppendList, map[string]string{
		" , ":               "",
		"A , b ; q=1\nc  d": "A,b;q=1,c  d",
		`a = "1 , 2 ; 3" ;`: `a = "1 , 2 ; 3";`,
	}, `a="1 , b`, "a=\"1\nb\"")
}

func TestAppendLanguages(t *testing.T) {
	checkAppends(t, httpfield.AppendLanguages, map[string]string{
		"en-US , DE ; Q=1.0, fr;q=0.1": "en-us,de,fr;q=0.1",
		"en;q=1;q=0, de;q=10, fr;q=":   "en;q=1;q=0,de;q=10,fr;q=",
		";q=1, \u212a":                 ";q=1,\u212a",
	}, `EN, "de`)
}

func TestAppendBaggage(t *testing.T) {
	checkAppends(t, httpfield.AppendBaggage, map[string]string{
		"sentry-a=1, session.id = 2":        "",
		"sentry-a=GET%20/, plan=1 ; p\nb=2": "plan=1;p,b=2",
		"session.idx=1, Sentry-a=1":         "session.idx=1,Sentry-a=1",
		"sentry-a=1 2,sentry-b,sentry-c=%":  "sentry-a=1 2,sentry-b,sentry-c=%",
	},
		`sentry-a="1,tenant=2,b="`,
		`a="1,sentry-b=2,c="`,
		"sentry-a=1,,tenant=2",
		strings.Repeat("sentry-a=1,", 64)+"tenant=2",
		"tenant=2,sentry-a="+strings.Repeat("1", 8192),
	)
}

func TestAppendForwarded(t *testing.T) {
	checkAppends(t, httpfield.AppendForwarded, map[string]string{
		"":                                 "",
		`for=a;by=_b, For="[::1]:80"`:      "",
		"for=a; host=h ;proto=https":       "host=h;proto=https",
		"for=a;host=h, for=b":              "host=h,",
		"for=a\nfor=b;host=h":              ",host=h",
		"host=h, proto=https":              "host=h,proto=https",
		`for="a;host=h", by="b,proto=web"`: `for="a;host=h",by="b,proto=web"`,
	}, `for="a, host=h`, ",host=h")
}

func TestAppendsIgnoreSpelling(t *testing.T) {
	forSpellings(t, func(s speller) {
		same := func(appendField appender, clean []string, respell func(string) string) {
			field := s.field(clean, ",", func(member string) string { return s.paddedParams(respell(member)) })
			check(t, field, appended(t, appendField, field), strings.Join(clean, ","))
		}
		same(httpfield.AppendList, s.some("a", "B;q=1", `c="1 , 2"`), unchanged)
		same(httpfield.AppendLanguages, s.some("en", "de-at", "*"), func(language string) string {
			return s.cased(language + s.oneOf("", ";q=1", ";q=1.000"))
		})
		same(httpfield.AppendBaggage, s.some("a=1", "B=2;p"), func(member string) string {
			return s.oneOf("", "sentry-trace_id=1f, ") + member + s.oneOf("", ",session.id=7")
		})
		same(httpfield.AppendForwarded, s.some("host=a", "host=b;proto=https"), func(element string) string {
			return s.directive("for=192.0.2.1") + ";" + element + s.oneOf("", ";"+s.directive("by=_edge"))
		})
	})
}

// fuzzAppender checks that no text hides a neighbouring member from the key, and that the key is
// the field itself or else already normal.
func fuzzAppender(f *testing.F, appendField appender, seeds ...string) {
	f.Helper()
	fuzzText(f, func(t *testing.T, text string) {
		field := lines(text + ",host=a," + text)
		key := appended(t, appendField, field)
		if key == appended(t, appendField, lines(text+",host=b,"+text)) {
			t.Errorf("%q: two hosts share the key %q", field, key)
		}
		if verbatim, ok := strings.CutPrefix(key, "\n"); ok {
			check(t, field, lines(verbatim), field)
		} else if normal := members([]string{key}); !slices.Contains(strings.Split(key, ","), "") {
			check(t, field, appended(t, appendField, normal), key)
		}
	}, seeds...)
}

func FuzzAppendList(f *testing.F) { fuzzAppender(f, httpfield.AppendList, `a ; b, "c , d"`) }

func FuzzAppendLanguages(f *testing.F) { fuzzAppender(f, httpfield.AppendLanguages, "EN;q=1.0, de") }

func FuzzAppendBaggage(f *testing.F) {
	fuzzAppender(f, httpfield.AppendBaggage, "sentry-a=1, b=2", `sentry-a="`)
}

func FuzzAppendForwarded(f *testing.F) {
	fuzzAppender(f, httpfield.AppendForwarded, "for=a;proto=b, by=c", `for="`)
}
