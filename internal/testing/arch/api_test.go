package arch_test

import (
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kappa/kappa/internal/testing/listing"
)

func TestTheExportedAPIIsAsListed(t *testing.T) {
	always, since127 := exported(t)
	listing.Check(t, "../../../api/packages.txt", always)
	if slices.Contains(build.Default.ReleaseTags, "go1.27") {
		listing.Check(t, "../../../api/go1.27.txt", since127)
	}
}

func TestTheExportedAPINamesNothingInternal(t *testing.T) {
	var internal []string
	for pkg := range dependencies(t) {
		if strings.Contains(pkg, "internal/") {
			internal = append(internal, path.Base(pkg))
		}
	}
	always, since127 := exported(t)
	qualified := regexp.MustCompile(`\b(` + strings.Join(internal, "|") + `)\.[A-Z]`)
	for _, line := range append(always, since127...) {
		assert.NotRegexp(t, qualified, line)
	}
}

// Each operator that takes a stream, a grouping or a table of its own package first is a method too.
func TestOperatorsAreMethodsFromGo127On(t *testing.T) {
	var lines []string
	for _, name := range []string{"packages.txt", "go1.27.txt"} {
		b, err := os.ReadFile("../../../api/" + name)
		require.NoError(t, err)
		lines = append(lines, string(b))
	}
	operators := regexp.MustCompile(`(?m)^(kappa/k(?:stream|table)): func (\w+)\[[^(]*\]\((Stream|Groups|Grouped|Table)\[`).FindAllStringSubmatch(lines[0], -1)
	require.NotEmpty(t, operators)
	for _, m := range operators {
		receivers := []string{m[3]}
		switch {
		case m[2] == "CountDistinct":
			receivers = []string{"Grouped", "Windowed"} // It refuses windows of records.
		case m[3] == "Groups":
			receivers = []string{"Grouped", "Windowed", "Counted"}
		case m[2] == "SideInput" || m[2] == "Adding":
			continue // These make arguments for an operator, and are no step of a pipeline.
		case m[2] == "TopN":
			continue // Its result's type contains the table's, which Go allows only of a function.
		}
		for _, receiver := range receivers {
			assert.Regexp(t, m[1]+": func "+receiver+`\[K, V\]\.`+m[2]+`\b`, lines[1])
		}
	}
}

// exported returns the API, with that apart which needs Go 1.27.
func exported(t *testing.T) (always, since127 []string) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.Name}}|{{.ImportPath}}|{{.Dir}}|{{join .GoFiles "|"}}`, module+"/...").Output()
	require.NoError(t, err)
	for line := range strings.Lines(string(out)) {
		fields := strings.Split(strings.TrimSpace(line), "|")
		path := "kappa" + strings.TrimPrefix(fields[1], module)
		if fields[0] == "main" || fields[3] == "" || private.MatchString(strings.TrimPrefix(path, "kappa/")) {
			continue
		}
		for _, name := range fields[3:] {
			file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(fields[2], name), nil, parser.SkipObjectResolution)
			require.NoError(t, err)
			for _, decl := range file.Decls {
				for _, entry := range declared(decl) {
					if strings.HasSuffix(name, "_go127.go") {
						since127 = append(since127, path+": "+entry)
					} else {
						always = append(always, path+": "+entry)
					}
				}
			}
		}
	}
	return always, since127
}

func declared(decl ast.Decl) (entries []string) {
	if f, ok := decl.(*ast.FuncDecl); ok {
		if receiver := list(f.Recv); f.Name.IsExported() && (f.Recv == nil || ast.IsExported(strings.TrimLeft(receiver, "*"))) {
			return []string{"func " + strings.TrimPrefix(receiver+".", ".") + f.Name.Name + signature(f.Type)}
		}
		return nil
	}
	group := decl.(*ast.GenDecl)
	// A constant without a value repeats the last one's, and its place then decides it.
	var last *ast.ValueSpec
	for place, spec := range group.Specs {
		switch spec := spec.(type) {
		case *ast.TypeSpec:
			if spec.Name.IsExported() {
				entries = append(entries, typeEntries(spec)...)
			}
		case *ast.ValueSpec:
			if spec.Values != nil || last == nil {
				last = spec
			}
			for i, name := range spec.Names {
				if name.IsExported() {
					entries = append(entries, group.Tok.String()+" "+name.Name+value(group.Tok, last, i, place))
				}
			}
		}
	}
	return entries
}

func value(kind token.Token, spec *ast.ValueSpec, i, place int) (text string) {
	if spec.Type != nil {
		text = " " + types.ExprString(spec.Type)
	}
	if kind == token.CONST {
		text += " = " + strings.ReplaceAll(types.ExprString(spec.Values[i]), "iota", strconv.Itoa(place))
	}
	return text
}

func typeEntries(spec *ast.TypeSpec) []string {
	name := "type " + spec.Name.Name + typeParameters(spec.TypeParams)
	switch body := spec.Type.(type) {
	case *ast.StructType:
		if f := body.Fields.List; len(f) == 1 && strings.HasPrefix(types.ExprString(f[0].Type), "handle[") {
			return []string{name}
		}
		entries := []string{name + " struct"}
		for _, field := range body.Fields.List {
			text := types.ExprString(field.Type)
			if field.Tag != nil {
				text += " " + field.Tag.Value
			}
			if field.Names == nil && ast.IsExported(text[strings.LastIndex(text, ".")+1:]) {
				entries = append(entries, name+" embeds "+text)
			}
			for _, n := range field.Names {
				if n.IsExported() {
					entries = append(entries, name+" has "+n.Name+" "+text)
				}
			}
		}
		return entries
	case *ast.InterfaceType:
		// One more method would break those who implement it, so it is all one entry.
		var methods []string
		for _, m := range body.Methods.List {
			if f, ok := m.Type.(*ast.FuncType); ok {
				methods = append(methods, m.Names[0].Name+signature(f))
			} else {
				methods = append(methods, types.ExprString(m.Type))
			}
		}
		return []string{name + " interface{" + strings.Join(methods, "; ") + "}"}
	}
	return []string{name + " " + typeText(spec.Type)}
}

func typeText(e ast.Expr) string {
	if f, ok := e.(*ast.FuncType); ok {
		return "func" + signature(f)
	}
	return types.ExprString(e)
}

// signature leaves out the names of parameters, which no caller depends on.
func signature(f *ast.FuncType) string {
	text := typeParameters(f.TypeParams) + "(" + list(f.Params) + ")"
	if f.Results != nil {
		text += " (" + list(f.Results) + ")"
	}
	return text
}

func list(fields *ast.FieldList) string {
	if fields == nil {
		return ""
	}
	var all []string
	for _, field := range fields.List {
		all = append(all, slices.Repeat([]string{typeText(field.Type)}, max(len(field.Names), 1))...)
	}
	return strings.Join(all, ", ")
}

func typeParameters(fields *ast.FieldList) string {
	if fields == nil {
		return ""
	}
	var all []string
	for _, field := range fields.List {
		for _, name := range field.Names {
			all = append(all, name.Name+" "+types.ExprString(field.Type))
		}
	}
	return "[" + strings.Join(all, ", ") + "]"
}
