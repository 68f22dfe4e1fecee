// Usage: node read.cjs FILE
// Prints what Foxglove's libraries find in an MCAP file, as JSON: once from its start, and once through its index
// if it has a footer. Any checksum that is wrong, and any message that does not fit its schema, is an exception.

const fs = require("node:fs");
const { McapIndexedReader, McapStreamReader } = require("@mcap/core");
const zstd = require("@foxglove/wasm-zstd");
const { parseIDL } = require("@foxglove/omgidl-parser");
const { MessageReader: IdlReader } = require("@foxglove/omgidl-serialization");
const { parse: parseMsg } = require("@foxglove/rosmsg");
const { MessageReader: RosReader } = require("@foxglove/rosmsg2-serialization");

const decompressHandlers = { zstd: (bytes, size) => zstd.decompress(bytes, Number(size)) };
const readerFor = {
  omgidl: (schema) => new IdlReader(schema.name, parseIDL(schema.text)),
  ros2msg: (schema) => new RosReader(parseMsg(schema.text, { ros2: true })),
};

function fromStart(file) {
  const found = { channels: {}, messages: [], compressions: [] };
  const schemas = {};
  const readers = {};
  const handlers = {
    Header: ({ profile }) => (found.profile = profile),
    Chunk: ({ compression }) => found.compressions.push(compression),
    Schema: ({ id, name, encoding, data }) => {
      schemas[id] = { name, encoding, text: Buffer.from(data).toString() };
      readers[id] = readerFor[encoding]?.(schemas[id]);
    },
    Channel: ({ id, schemaId, topic, messageEncoding, metadata }) => {
      const schema = schemas[schemaId] ?? null;
      found.channels[id] = { topic, schemaId, schema, messageEncoding, metadata: Object.fromEntries(metadata) };
    },
    Message: ({ channelId, sequence, logTime, publishTime, data }) => {
      const { topic, schemaId } = found.channels[channelId];
      const value = readers[schemaId]?.readMessage(data) ?? null;
      found.messages.push({ topic, sequence, logTime, publishTime, value, data: Buffer.from(data).toString("hex") });
    },
  };
  const stream = new McapStreamReader({ decompressHandlers, includeChunks: true, validateCrcs: true });
  stream.append(file);
  for (let record = stream.nextRecord(); record; record = stream.nextRecord()) handlers[record.type]?.(record);
  found.hasFooter = stream.done();
  return found;
}

async function throughIndex(file) {
  const readable = {
    size: async () => BigInt(file.length),
    read: async (offset, size) => file.subarray(Number(offset), Number(offset + size)),
  };
  const reader = await McapIndexedReader.Initialize({ readable, decompressHandlers });
  const sequences = [];
  for await (const message of reader.readMessages({ validateCrcs: true })) sequences.push(message.sequence);
  const { messageCount, chunkCount, messageStartTime, messageEndTime } = reader.statistics;
  return { sequences, messageCount, chunkCount, messageStartTime, messageEndTime };
}

function plain(_key, value) {
  if (typeof value === "bigint") return Number(value);
  return ArrayBuffer.isView(value) ? Array.from(value) : value;
}

zstd.isLoaded.then(async () => {
  const file = new Uint8Array(fs.readFileSync(process.argv[2]));
  const found = fromStart(file);
  if (found.hasFooter) found.index = await throughIndex(file);
  console.log(JSON.stringify(found, plain));
});
