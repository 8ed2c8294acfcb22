// A record that is finished is packed, with its log, into one string, which takes half the memory of a hash and a list.
// It stays under the record's key, where a release that expects a hash gets an error and never a wrong answer.

/** The version of the stored format from which records are packed. */
export const PACKED_SINCE_VERSION = 2;

/** Every read of a packed record goes through all of it, and a large one would gain little. */
export const MAX_PACKED_ENTRIES = 32;
const MAX_BYTES = 4096;

/** The commonest pieces of a finished task. Part of the stored format: none may move, and there are codes for 48. */
const WORDS = `
  {"at": ,"type": ,"state": "state" "completed" /completed {"id": "queued" "running" "call" ,"input": ,"result": {"json":
  ,"parts": ,"tool": ,"caller": ,"groups": ,"shell": ,"requestId": ,"fingerprint": ,"terms": {"effect": ,"replayable": ,"attempts":
  ,"timeout": },"priority": ,"createdAt": ,"changedAt": ,"cursor": ,"bytes": ,"failures": ,"crashes": ],"scopes": [],"scopes":
  [],"claims": {}},"shell": "write" "step" ,"name": ,"json": [],"hadEffect": ,"contextId": ,"tenant": "failed" ,"message":
  false state caller`
  .trim()
  .split(/\s+/);

/** Each word becomes a control character, which stored text never has. The later ones take two, of which the first is 4. */
const CODES = Array.from({ length: 27 }, (_, i) => `\\${5 + i}`).filter(
  (code) => !/^\\(9|10|13)$/.test(code),
);
const codeOf = (place: number) => (place < CODES.length ? '' : '\\4') + String(CODES[place % CODES.length]);

/**
 * The Lua functions. The parts of a packed record, with character 1 between them, are its revision, the
 * first digits of its times, its indexes, its value and its log's entries. Character 2 stands for the id in its key,
 * and 3 for those digits. A tool's index repeats the name and position of the next one, and a tab stands for that.
 */
export const PACKING = String.raw`
local codes, words

local function split(text, separator)
  local parts, at = {}, 1
  while at do
    local found = string.find(text, separator, at, true)
    parts[#parts + 1], at = string.sub(text, at, (found or 0) - 1), found and found + #separator
  end
  return parts
end

-- Twice as fast as gsub, which has no plain search.
local function replace(text, piece, code)
  return table.concat(split(text, piece), code)
end

local function pack(key, revision, indexes, value, entries)
  if #entries > ${MAX_PACKED_ENTRIES} then return end
  indexes = string.gsub(indexes, '(tool/[^ \n]+) ([^\n]+\n[^\n]+\n)%2', '%1\t%2')
  local text = table.concat({ indexes, value, unpack(entries) }, '\1')
  if #text > ${MAX_BYTES} then return end
  codes = codes or { ${WORDS.map((word, i) => `['${word}'] = '${codeOf(i)}'`).join()} }
  local id = string.match(key, '/(%x[%x-]+)$')
  if id then text = replace(text, id, '\2') end
  local digits = string.match(text, '%d%d%d%d%d%d%d%d')
  if digits then text = replace(text, digits, '\3') end
  return revision .. '\1' .. (digits or '') .. '\1' .. string.gsub(text, '[%[%]{},]*["/]?%a+"?:?', codes)
end

-- Returns the parts, and a function that gives one of them its text back.
local function unpacked(key, packed)
  words = words or { ${WORDS.map((word, i) => `['${codeOf(i)}'] = '${word}'`).join()} }
  local parts = split(packed, '\1')
  return parts, function(place)
    if not parts[place] then return end
    words['\2'], words['\3'] = string.match(key, '[^/]*$'), parts[2]
    local text = string.gsub(parts[place], '\4?[\2-\31]', words)
    return place == 3 and string.gsub(text, '\t([^\n]+\n[^\n]+\n)', ' %1%1') or text
  end
end
`;
