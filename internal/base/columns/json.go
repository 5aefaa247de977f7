package columns

import (
	"bytes"
	"encoding/json"
	"fmt"
	"unicode/utf8"
)

// AppendJSON writes a value as encoding/json would read it into the nearest Go type: bytes in base64, and a duration in nanoseconds.
func AppendJSON(dst []byte, value any) (_ []byte, err error) {
	switch v := value.(type) {
	case Fault:
		return nil, v.Err
	case Number:
		return append(dst, v...), nil
	case JSON:
		compact := bytes.NewBuffer(dst)
		err := json.Compact(compact, []byte(v))
		return compact.Bytes(), err
	case []any:
		dst = append(dst, '[')
		for i, element := range v {
			if dst, err = AppendJSON(separate(dst, i), element); err != nil {
				return nil, err
			}
		}
		return append(dst, ']'), nil
	case Object:
		dst = append(dst, '{')
		for i, name := range v.Names {
			if dst, err = AppendJSON(separate(dst, i), name); err == nil {
				dst, err = AppendJSON(append(dst, ':'), v.Values[i])
			}
			if err != nil {
				return nil, fmt.Errorf("column %s: %w", name, err)
			}
		}
		return append(dst, '}'), nil
	case string:
		if !utf8.ValidString(v) {
			return nil, fmt.Errorf("%.60q is not UTF-8 text; save the file as UTF-8", v)
		}
	case Date, Local, Untyped, UUID:
		value, _ = Text(v)
	}
	out := bytes.NewBuffer(dst)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, fmt.Errorf("%w; JSON cannot hold it, so replace it by a null", err)
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), nil
}

func separate(dst []byte, i int) []byte {
	if i > 0 {
		return append(dst, ',')
	}
	return dst
}
