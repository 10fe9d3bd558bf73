package report

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/inferpair/inferpair/compare/result"
)

type junitCounts struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
	Skipped  int `xml:"skipped,attr"`
}

type junitSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	Name    string   `xml:"name,attr"`
	junitCounts
	Suites []junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name string `xml:"name,attr"`
	junitCounts
	Cases  []junitCase `xml:"testcase"`
	Output string      `xml:"system-out"`
}

type junitCase struct {
	Class   string        `xml:"classname,attr"`
	Name    string        `xml:"name,attr"`
	Failure *junitOutcome `xml:"failure"`
	Error   *junitOutcome `xml:"error"`
	Skipped *junitOutcome `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitOutcome struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr,omitempty"`
	Text    string `xml:",chardata"`
}

func renderJUnit(doc document) ([]byte, error) {
	doc.options.Color = false
	var suites []junitSuite
	switch {
	case doc.isSeveral():
		suites = jointSuites(doc)
	case doc.kind == runKind && doc.entries[0].judged():
		suites = []junitSuite{runSuite(doc)}
	default:
		return nil, errors.New("JUnit holds a verdict, and one server alone has none: use compare, or another format")
	}
	all := junitSuites{Name: "inferpair"}
	for _, suite := range suites {
		for _, current := range suite.Cases {
			suite.count(current)
			all.count(current)
		}
		all.Suites = append(all.Suites, suite)
	}
	encoded, err := xml.MarshalIndent(all, "", "  ")
	if err != nil {
		return nil, fmt.Errorf("encode the JUnit report: %w", err)
	}
	// Jenkins and GitLab attach the file that "[[ATTACHMENT|path]]" in a case's output names.
	return []byte(xml.Header + strings.ReplaceAll(string(encoded), "[[ATTACHMENT|", "[[ATTACHMENT |") + "\n"), nil
}

// jointSuites are one for the verdict on the whole, if there is such a verdict, and then one for each entry.
func jointSuites(doc document) (suites []junitSuite) {
	if doc.Status != "" {
		verdict := newJUnitCase("inferpair", "verdict", doc.Status, doc.reasons()...)
		suites = append(suites, junitSuite{Name: string(doc.kind), Cases: []junitCase{verdict}, Output: doc.text()})
	}
	for _, entry := range doc.entries {
		if entry.judged() {
			own := subject{kind: runKind, entries: []Entry{entry}, options: doc.optionsOf(entry)}
			suites = append(suites, runSuite(own.document(runDocument)))
		} else {
			verdict := newJUnitCase("inferpair."+entry.Name, "verdict", entry.status(), entry.Error)
			suites = append(suites, junitSuite{Name: Plain(entry.Name), Cases: []junitCase{verdict}})
		}
	}
	return suites
}

func runSuite(doc document) junitSuite {
	v := doc.entries[0]
	class := "inferpair." + v.Name
	suite := junitSuite{Name: Plain(v.Name + " against " + v.Result.Stock.Label), Output: doc.text()}
	// The verdict has a case of its own, so the file is green only if the exit code is 0.
	reasons := slices.Concat(v.Verdict.Reasons, v.findings())
	suite.Cases = append(suite.Cases, newJUnitCase(class, "verdict", v.Verdict.Status, reasons...))
	names := map[string]string{}
	for _, level := range v.Result.Cells {
		names[level.Key()] = level.Name()
	}
	// CI systems keep only one of several cases with the same name.
	seen := map[string]int{}
	for _, check := range v.Verdict.Checks {
		name := joinKnown(" at ", check.Gate, cmp.Or(names[check.Level], check.Level))
		if seen[name]++; seen[name] > 1 {
			name += fmt.Sprintf(" (%d)", seen[name])
		}
		checked := newJUnitCase(class, name, check.Status, check.Reason)
		if isAdvisory(check) {
			checked.Skipped, checked.Error = &junitOutcome{Message: checked.Error.Message}, nil
		}
		suite.Cases = append(suite.Cases, checked)
	}
	return suite
}

// newJUnitCase makes an inconclusive check an error, since CI systems show a skipped case as harmless.
func newJUnitCase(class, name string, status result.Status, sentences ...string) junitCase {
	plain := each(sentences, Plain)
	tested := junitCase{Class: Plain(class), Name: Plain(name)}
	outcome := &junitOutcome{Message: cmp.Or(plain...), Type: string(status), Text: strings.Join(plain, "\n")}
	switch status {
	case result.Pass:
		tested.Output = outcome.Text
	case result.Fail:
		tested.Failure = outcome
	default:
		tested.Error = outcome
	}
	return tested
}

func (c *junitCounts) count(tested junitCase) {
	c.Tests++
	switch {
	case tested.Failure != nil:
		c.Failures++
	case tested.Error != nil:
		c.Errors++
	case tested.Skipped != nil:
		c.Skipped++
	}
}
