//! Tools' schemas, as MCP servers and workflows write them.

use serde_json::json;
use threadwright_agent::ToolDefinition;

#[test]
fn a_schema_becomes_one_object_that_allows_all_it_allowed() {
    let (text, number) = (json!({"type": "string"}), json!({"type": "number"}));
    let plain = json!({"type": "object", "properties": {"a": {"anyOf": [text, number]}}, "required": ["a"]});
    let page = json!({"properties": {"id": text}, "required": ["id"]});
    let open = json!({"type": "object", "properties": {}, "additionalProperties": true});
    let cases = [
        (plain.clone(), plain),
        (json!(true), open.clone()),
        (json!({"$schema": "x", "$ref": "#", "not": {}}), open.clone()),
        (
            json!({"anyOf": [
                {"properties": {"kind": {"const": "page"}, "id": text}, "required": ["kind", "id"]},
                {"properties": {"kind": {"const": "link"}, "url": {"$ref": "#/anyOf/0/properties/id"}},
                 "required": ["kind", "url"]},
            ]}),
            json!({
                "type": "object", "required": ["kind"],
                "properties": {"kind": {"anyOf": [{"const": "page"}, {"const": "link"}]}, "id": text, "url": {}},
                "description": "Give one of these sets of arguments: (kind, id) or (kind, url).",
            }),
        ),
        (
            json!({"$defs": {"page": page}, "properties": {"tags": {"type": "array"}},
                   "allOf": [{"$ref": "#/$defs/page"}, {"oneOf": [{"properties": {"n": number}, "required": ["n"]}]}]}),
            json!({"$defs": {"page": page}, "type": "object", "required": ["id", "n"],
                   "properties": {"tags": {"type": "array", "items": {}}, "id": text, "n": number}}),
        ),
    ];
    for (schema, expected) in cases {
        assert_eq!(ToolDefinition::new("tool", "", schema).schema, expected);
    }
}
