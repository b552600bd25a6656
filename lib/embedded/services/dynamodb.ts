import { arnOf } from "../account.js";
import type { Database } from "../disk/database.js";
import { type Item, StoredItems } from "../disk/items.js";
import { ServiceError } from "../errors.js";
import { authorize, type Caller } from "../http/guard.js";
import { jsonOf, jsonResponse, operationOf, type Request, type Response } from "../http/messages.js";
import type { StackTable } from "../template/stack.js";
import { itemSize, runAction, type Table } from "./dynalite.js";

const WRITES = ["PutItem", "UpdateItem", "DeleteItem", "BatchWriteItem"];
const RANGE_READS = ["Query", "Scan"];
const OPERATIONS = [...WRITES, ...RANGE_READS, "GetItem", "BatchGetItem", "DescribeTable"];
const WRITE_UNIT_BYTES = 1024;
const READ_UNIT_BYTES = 4096;

type Json = Record<string, unknown>;

/** This is what DynamoDB would bill for one operation. */
export interface TableCharge {
  operation: string;
  input: Json;
  read: number;
  write: number;
}

/** Serves the template's tables. They cannot be created or deleted through the API, because the stack owns them. */
export class DynamoDb {
  readonly operations: Record<string, number> = {};
  readonly units = { read: 0, write: 0 };
  readonly tables: Map<string, Table>;

  constructor(
    tables: StackTable[],
    database: Database,
    private readonly metered: boolean | ((charge: TableCharge) => void),
  ) {
    this.tables = new Map(
      tables.map(({ name, arn, KeySchema, AttributeDefinitions, TimeToLiveSpecification }) => {
        const description = {
          TableName: name,
          TableArn: arn,
          TableStatus: "ACTIVE",
          KeySchema,
          AttributeDefinitions,
        };
        return [
          name,
          { description, items: new StoredItems(database, name, TimeToLiveSpecification?.AttributeName) },
        ];
      }),
    );
  }

  async handle(request: Request, caller: Caller): Promise<Response> {
    const operation = operationOf(request);
    if (operation === "ListTables") {
      authorize(caller, "dynamodb:ListTables", "*");
      return jsonResponse({ TableNames: [...this.tables.keys()] });
    }
    if (!OPERATIONS.includes(operation)) {
      throw new ServiceError(
        "UnknownOperationException",
        `The embedded runtime does not serve dynamodb:${operation}.`,
      );
    }
    const input = jsonOf(request);
    const names = operation.startsWith("Batch") ? Object.keys(input.RequestItems ?? {}) : [input.TableName];
    for (const name of names) authorize(caller, `dynamodb:${operation}`, arnOf("dynamodb", `table/${name}`));
    this.operations[operation] = (this.operations[operation] ?? 0) + 1;
    return jsonResponse(
      await (this.metered ? this.meter(operation, input) : runAction(operation, input, this.tables)),
    );
  }

  /** Runs an operation and adds what DynamoDB would bill for it, whether or not its condition holds. */
  private async meter(operation: string, input: Json): Promise<Json> {
    const reads: unknown[] = [input, ...Object.values(input.RequestItems ?? {})];
    const readPrice = reads.some((read) => (read as Json | null)?.ConsistentRead) ? 1 : 0.5;
    if (RANGE_READS.includes(operation)) {
      const { ConsumedCapacity, ...output } = await runAction(
        operation,
        { ...input, ReturnConsumedCapacity: "TOTAL" },
        this.tables,
      );
      const read = Math.max(readPrice, (ConsumedCapacity as { CapacityUnits: number }).CapacityUnits);
      this.charge({ operation, input, read, write: 0 });
      return input.ReturnConsumedCapacity ? { ...output, ConsumedCapacity } : output;
    }
    // A write is billed by the larger of the item before and after, and a missing item costs one unit.
    const sizes = new Map<string, number>();
    const note = (key: string, item: Item | undefined): void => {
      const candidates = [item, input.Item as Item | undefined].map((each) => (each ? itemSize(each) : 1));
      sizes.set(key, Math.max(sizes.get(key) ?? 1, ...candidates));
    };
    try {
      return await runAction(operation, input, this.tables, note);
    } finally {
      const charge = { operation, input, read: 0, write: 0 };
      for (const size of sizes.values()) {
        if (WRITES.includes(operation)) charge.write += Math.ceil(size / WRITE_UNIT_BYTES);
        else charge.read += Math.ceil(size / READ_UNIT_BYTES) * readPrice;
      }
      this.charge(charge);
    }
  }

  private charge(charge: TableCharge): void {
    this.units.read += charge.read;
    this.units.write += charge.write;
    if (typeof this.metered === "function") this.metered(charge);
  }
}
