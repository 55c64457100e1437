// Reads a value's `.tb` type from its JSON Schema.

export class Type {
  // `root` holds the definitions that `schema` may refer to. With no schema, it is any JSON.
  constructor(schema, root = schema) {
    const { $ref, ...own } = schema ?? {};
    let found = $ref ? { ...root.$defs[decodeURIComponent($ref.split("/").pop())], ...own } : own;
    const members = found.anyOf?.filter((member) => member.type !== "null");
    this.isOptional = members?.length < found.anyOf?.length;
    if (members?.length === 1) {
      found = { ...new Type(members[0], root).schema, ...(found.description && { description: found.description }) };
    }
    Object.assign(this, { root, schema: found, description: found.description });
  }

  get kind() {
    const { type, format, anyOf, properties, enum: choices } = this.schema;
    if (anyOf) return "union";
    if (choices) return "choice";
    if (Array.isArray(type)) return "decimal"; // only a Decimal may be text or a number
    if (type === "object") return properties?.data?.contentEncoding ? "file" : properties ? "record" : "map";
    return { date: "date", "date-time": "timestamp", duration: "duration" }[format] ?? type ?? "json";
  }

  get isNumber() {
    return ["decimal", "integer", "number"].includes(this.kind);
  }

  get members() {
    return this.schema.anyOf.map((member) => new Type(member, this.root));
  }

  get names() {
    return Object.keys(this.schema.properties ?? {});
  }

  // The name and value of the field that tells a union's records apart.
  get tag() {
    const [name] = this.names, choices = name && this.part(name).schema.enum;
    return choices?.length === 1 ? { name, value: choices[0] } : undefined;
  }

  // Of a record's field, a list's item or a map's value.
  part(name) {
    const { properties, items, additionalProperties } = this.schema;
    const field = properties && Object.hasOwn(properties, name) && properties[name];
    return new Type(field || items || additionalProperties || {}, this.root);
  }

  // Of a union, the member that this value is.
  narrowed(value) {
    if (this.kind !== "union") return this;
    const shape = Array.isArray(value) ? "array" : JSON.isRawJSON?.(value) ? "number" : typeof value;
    const fits = ({ schema: { type }, tag }) => [type].flat().some((each) => each?.replace("integer", "number") === shape)
      && (!tag || value?.[tag.name] === tag.value);
    return this.members.find(fits) ?? new Type();
  }
}
