import type { StandardSchemaV1 } from '@standard-schema/spec';
import { compile } from '../../core/compile.js';
import { messageOf, RowcastError, withFullStop } from '../../core/errors.js';
import { after, type Eventually, mapInTurn } from '../../core/eventually.js';
import type { Model } from '../../core/model.js';
import { parseTablePattern, type TableMatcher } from '../../core/patterns.js';
import { plainConstructor } from '../../core/plain-objects.js';
import { suggestName } from '../../core/suggest.js';
import { type Column, indexesOfKey, perTable, qualifiedName, type Table } from '../../core/table.js';
import { hasHalfCharacter } from '../../core/utf8.js';
import type { Row, Value } from '../../core/values.js';
import { type Field, fieldOf } from './field.js';

export type Instance = Record<string, unknown>;

/** The database of a model's table, where its name has none. */
const DATABASE = 'models';

const plainName = (name: string): string => name.replaceAll('_', '').toLowerCase();

function issuesText(issues: readonly StandardSchemaV1.Issue[], lead: readonly string[]): string {
  const texts = issues.slice(0, 5).map(({ path = [], message }) => {
    const steps = [...lead, ...path.map((step) => String(typeof step === 'object' ? step.key : step))];
    return steps.length > 0 ? `${steps.join('.')}: ${message}` : message;
  });
  return texts.join('; ');
}

interface Copied {
  /** Null gives null. */
  readonly from: string | null;
  readonly to: string;
  step(value: never, given: never): unknown;
}

/** Compiles the making of one object from another, so that no property is looked up by a varying name. */
function copier<Given, Made>(parts: readonly Copied[]): (given: Given) => Made {
  const values = parts.map(
    ({ from }, at) => `step${at}(${from === null ? null : `given[${JSON.stringify(from)}]`}, given)`,
  );
  return compile(
    { step: parts.map(({ step }) => step), Made: [plainConstructor(parts.map(({ to }) => to))] },
    `(given) => new Made0(${values})`,
  );
}

function writingKey({ write }: Field): Field['write'] {
  return (given) => {
    const value = write(given);
    if (hasHalfCharacter(value)) throw new Error('has half a character, and is part of the key');
    return value;
  };
}

/** Turns rows into a model's objects, and back. */
export class Mapping {
  readonly fields: readonly Field[];
  readonly key: readonly Field[];
  readonly matches: TableMatcher;
  /** For each field, its column's name in a table, or null where that lacks an optional one. Throws for any other. */
  readonly columnsIn = perTable((table) => this.bind(table));
  private readonly readerFor = perTable((table) => this.readerOf(this.columnsIn(table)));
  private readonly instanceOf: (given: object) => Instance;
  private readonly rowOf: (instance: Instance) => Row;
  private readonly validated: readonly Field[];
  private readonly validates: boolean;
  private madeTable: Table | undefined;

  constructor(readonly model: Model) {
    const { name, properties, options } = model;
    this.matches = parseTablePattern(name).matches;
    this.fields = Object.entries(properties).map(([property, given]) =>
      fieldOf(name, property, given, options.timeZone),
    );
    this.key = (options.key ?? []).map((property) => this.fieldNamed(property));
    this.validated = this.fields.filter(({ schema }) => schema);
    this.validates = this.validated.length > 0 || options.schema !== undefined;
    this.instanceOf = copier(
      this.fields.map((field) => ({
        from: field.property,
        to: field.property,
        step: (value: unknown, given: object): unknown => (value === undefined ? this.absent(field, given) : value),
      })),
    );
    this.rowOf = copier(
      this.fields.map((field) => ({
        from: field.property,
        to: field.name,
        step: this.filling(field, this.key.includes(field) ? writingKey(field) : field.write, !field.nullable),
      })),
    );
  }

  /** The table that the model's rows are written to. */
  get table(): Table {
    this.madeTable ??= this.makeTable();
    return this.madeTable;
  }

  fieldNamed(property: string): Field {
    const field = this.fields.find((each) => each.property === property);
    if (field) return field;
    const remedy = suggestName(String(property), Object.keys(this.model.properties), '');
    throw new RowcastError('config', `model ${this.model.name} has no property "${property}".`, remedy);
  }

  /** Whether a row that may be partial has all that the model reads. */
  isWhole(table: Table, row: Row): boolean {
    for (const name of this.columnsIn(table)) if (name !== null && !Object.hasOwn(row, name)) return false;
    return true;
  }

  read(table: Table, row: Row): Eventually<Instance> {
    return this.validate(this.readerFor(table)(row));
  }

  /** The row holds what the validators gave back. */
  write(given: unknown): Eventually<Row> {
    if (typeof given !== 'object' || given === null || Array.isArray(given)) throw this.misfit('it is not an object');
    const instance = this.instanceOf(given);
    return this.validates ? after(this.validate(instance), this.rowOf) : this.rowOf(instance);
  }

  /** These fields of a stored row, spelled as `write` would have them. */
  respell(table: Table, row: Row, fields: readonly Field[]): Value[] {
    const names = this.columnsIn(table);
    return fields.map((field) => {
      const name = names[this.fields.indexOf(field)];
      return this.through(field, field.write, this.through(field, field.read, name === null ? null : row[name]));
    });
  }

  private readerOf(names: readonly (string | null)[]): (row: Row) => Instance {
    return copier(
      this.fields.map((field, index) => ({
        from: names[index],
        to: field.property,
        step: this.filling(field, field.read, !field.nullable && field.column !== null),
      })),
    );
  }

  private filling<Given>(
    field: Field,
    step: (value: Given) => unknown,
    isRequired: boolean,
  ): (value: Given) => unknown {
    return (value: Given): unknown => {
      const result = this.through(field, step, value);
      if (result === null && isRequired) throw this.misfit(`${field.property} is empty`);
      return result;
    };
  }

  private absent(field: Field, given: object): null | undefined {
    if (!(field.property in given)) this.refuseLookalike(field, given);
    return field.nullable ? null : undefined;
  }

  /** The compiler lets a function return properties too many, so a misspelt one would leave its column null. */
  private refuseLookalike(field: Field, given: object): void {
    for (const name in given) {
      if (Object.hasOwn(this.model.properties, name)) continue;
      if (name === field.name || plainName(name) === plainName(field.property))
        throw this.misfit(`it has "${name}" in place of "${field.property}"`);
    }
  }

  private through<Given, Result>(field: Field, step: (value: Given) => Result, value: Given): Result | null {
    if (value === null || value === undefined) return null;
    try {
      return step(value);
    } catch (error) {
      throw this.misfit(`${field.property} ${messageOf(error)}`);
    }
  }

  private validate(instance: Instance): Eventually<Instance> {
    if (!this.validates) return instance;
    const { schema } = this.model.options;
    const checked = mapInTurn(this.validated, ({ property, nullable, schema }) => {
      if (instance[property] === null && nullable) return;
      return after(this.check(schema as StandardSchemaV1, instance[property], [property]), (value) => {
        instance[property] = value;
      });
    });
    return after(checked, () => after(schema && this.check(schema, instance, []), () => instance));
  }

  private check(schema: StandardSchemaV1, value: unknown, path: readonly string[]): Eventually<unknown> {
    return after(schema['~standard'].validate(value), (result) => {
      if (result.issues) throw this.misfit(issuesText(result.issues, path));
      return result.value;
    });
  }

  private misfit(cause: string): RowcastError {
    const message = `The row is no ${this.model.name}: ${withFullStop(cause)}`;
    return new RowcastError('rejected', message, 'Correct the row or the model.');
  }

  /** Files and databases differ in the case of names, so that counts only where it tells columns apart. */
  private bind(table: Table): (string | null)[] {
    const names = table.columns.map(({ name }) => name);
    return this.fields.map(({ name, optional }) => {
      const alike = names.includes(name) ? [name] : names.filter((other) => other.toLowerCase() === name.toLowerCase());
      if (alike.length === 1 || (alike.length === 0 && optional)) return alike[0] ?? null;
      throw new RowcastError(
        'config',
        `${qualifiedName(table)} has no column "${name}", which the model ${this.model.name} reads.`,
        `${suggestName(name, names, '')} If only some of its rows have the column, make the property optional.`.trim(),
      );
    });
  }

  private makeTable(): Table {
    const { name: pattern } = this.model;
    const untyped = this.fields.find(({ column }) => column === null);
    if (untyped || pattern.includes('*')) {
      throw new RowcastError(
        'config',
        `Rows can't be written as the model ${pattern}: ${untyped ? `"${untyped.property}" has no type` : 'its name is a pattern'}.`,
        'A model that is written needs the name of one table, and a "type" for every property.',
      );
    }
    const [name, database = DATABASE] = pattern
      .split(/(?<!\\)\./)
      .map((part) => part.replace(/\\(.)/g, '$1'))
      .reverse();
    const key = this.key.map((field) => field.name);
    return {
      ...{ database, name, key, foreignKeys: [], converted: true },
      columns: this.fields.map(({ column }) => column as Column),
      indexes: indexesOfKey(key),
    };
  }
}

const mappings = new WeakMap<Model, Mapping>();

/** Throws a config error when the model makes no sense. */
export function mappingOf(model: Model): Mapping {
  const mapping = mappings.get(model) ?? new Mapping(model);
  mappings.set(model, mapping);
  return mapping;
}
