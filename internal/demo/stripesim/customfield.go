package stripesim

import "cmp"

// FieldType is the kind of answer that a custom field takes.
type FieldType string

// The types of custom field.
const (
	TextField     FieldType = "text"
	NumericField  FieldType = "numeric"
	DropdownField FieldType = "dropdown"
)

// CustomField is a question on the payment page, with the answer that the buyer gives.
type CustomField struct {
	Key     string
	Label   string        // Default: the key.
	Type    FieldType     // Default: text.
	Value   string        // Empty if the buyer skips it. For a dropdown, the value of an option.
	Options []FieldOption // Of a dropdown. Default: the value alone.
}

// FieldOption is one choice in a dropdown.
type FieldOption struct {
	Label string `json:"label"`
	Value string `json:"value"`
}

type customField struct {
	Dropdown *fieldAnswer `json:"dropdown,omitzero"`
	Key      string       `json:"key"`
	Label    fieldLabel   `json:"label"`
	Numeric  *fieldAnswer `json:"numeric,omitzero"`
	Optional bool         `json:"optional"`
	Text     *fieldAnswer `json:"text,omitzero"`
	Type     FieldType    `json:"type"`
}

type fieldLabel struct {
	Custom string `json:"custom"`
	Type   string `json:"type"`
}

type fieldAnswer struct {
	Options []FieldOption `json:"options,omitzero"`
	Value   text          `json:"value"`
}

// renderFields shows the answers only once the buyer has given them.
func renderFields(fields []CustomField, answered bool) (out []customField) {
	for _, f := range fields {
		field := customField{
			Key: f.Key, Label: fieldLabel{Custom: cmp.Or(f.Label, f.Key), Type: "custom"},
			Optional: f.Value == "", Type: cmp.Or(f.Type, TextField),
		}
		answer := &fieldAnswer{}
		if answered {
			answer.Value = text(f.Value)
		}
		switch field.Type {
		case TextField:
			field.Text = answer
		case NumericField:
			field.Numeric = answer
		case DropdownField:
			field.Dropdown, answer.Options = answer, f.Options
			if f.Options == nil {
				answer.Options = []FieldOption{{Label: f.Value, Value: f.Value}}
			}
		}
		out = append(out, field)
	}
	return out
}
