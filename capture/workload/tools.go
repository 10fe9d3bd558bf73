package workload

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/goccy/go-json/jsontext"
)

var toolFields = []string{"tools", "functions", "function"}

// adoptTools puts an entry's functions under "tools" in OpenAI's form. Only a chat template shows tools to the model,
// so a text prompt becomes a chat.
func (it *item) adoptTools(fields *object) error {
	for _, name := range toolFields {
		value := fields.get(name)
		if isText(value) && jsontext.Value(scalar(value)).IsValid(asUsersWrite...) { // A table holds JSON as text.
			value = []byte(scalar(value))
		}
		if isText(fields.get(name)) && isBlank(value) {
			fields.take(name)
		}
		if isBlank(value) {
			continue
		}
		tools := toolsOf(value)
		if tools == nil && name == "tools" {
			return fmt.Errorf("tools: want an array of functions, each with a name, found %s", excerpt(value))
		} else if tools == nil {
			continue // In a data set of code, "function" is a name or a text.
		}
		fields.take(toolFields...)
		*fields = append(*fields, field{"tools", tools})
		it.becomeChat()
		break
	}
	return nil
}

// toolsOf wraps bare definitions of functions, and keeps those that are tools already. It is nil for anything else.
func toolsOf(value []byte) []byte {
	if isObject(value) {
		value = encodeArray([][]byte{value})
	}
	var tools [][]byte
	for tool := range elements(value) {
		if member(tool, "type") == nil && member(tool, "function") == nil {
			if member(tool, "name") == nil || member(tool, "parameters") == nil && member(tool, "description") == nil {
				return nil
			}
			definition := typeField.ReplaceAllFunc(canonical(tool), inSchemaTerms)
			tool = object{{"type", quote("function")}, {"function", definition}}.encode()
		}
		tools = append(tools, tool)
	}
	if tools == nil {
		return nil
	}
	return encodeArray(tools)
}

var typeField = regexp.MustCompile(`"type":"\w+"`)

// schemaTypes has JSON Schema's names for the types of Python, Java and JavaScript that data sets such as BFCL use.
var schemaTypes = map[string]string{
	"dict": "object", "hashmap": "object", "hashtable": "object", "float": "number", "double": "number",
	"int": "integer", "long": "integer", "short": "integer", "byte": "integer", "bigint": "integer",
	"list": "array", "tuple": "array", "array": "array", "arraylist": "array", "queue": "array", "stack": "array",
	"str": "string", "string": "string", "char": "string", "any": "string", "bool": "boolean", "boolean": "boolean",
}

func inSchemaTerms(typed []byte) []byte {
	if name, found := schemaTypes[strings.ToLower(scalar(typed[len(`"type":`):]))]; found {
		return append([]byte(`"type":`), quote(name)...)
	}
	return typed
}
