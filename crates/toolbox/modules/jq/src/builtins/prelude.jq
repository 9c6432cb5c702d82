# The built-in filters that need no Rust. Each may use only those above it, and the native ones.

def empty: {}[] as $nothing | .;
def null: [][0];
def true: 0 == 0;
def false: 0 != 0;
def not: if . then false else true end;
def error: error_empty as $never | .;
def error(message): (message | error_empty) as $never | .;
def select(condition): if condition then . else empty end;
def map(f): [.[] | f];
def map_values(f): .[] |= f;
def tostring: "\(.)";

# Kinds
def values: select(. != null);
def nulls: select(. == null);
def booleans: select(type == "boolean");
def numbers: select(type == "number");
def strings: select(type == "string");
def arrays: select(type == "array");
def objects: select(type == "object");
def iterables: select(. >= []);
def scalars: select(. < []);
def isfinite: type == "number" and (isinfinite | not);
def finites: select(isinfinite or isnan | not);
def normals: select(isnormal);

# Streams
def range($from; $to):
  if [$from, $to | type] == ["number", "number"] then range($from; $to; 1)
  else error("Range bounds must be numeric") end;
def range($to): range(0; $to);
def _range($from; $to; $by): range($from; $to; $by);
def range($from; $to; $by): if $by == 0 then empty else _range($from; $to; $by) end;
def recurse(f): def down: ., (f | down); down;
def recurse(f; condition): recurse(f | select(condition));
def recurse: ..;
def repeat(f): def again: f, again; again;
def _limit($n; stream): limit($n; stream);
def limit($n; stream): if $n < 0 then stream else _limit($n; stream) end;
def last(stream): _last(stream);
def while(condition; f): def again: if condition then ., (f | again) else empty end; again;
def until(condition; f): def again: if condition then . else f | again end; again;
def isempty(stream): first((stream | false), true);
def any(stream; condition): isempty(stream | condition | select(.)) | not;
def all(stream; condition): isempty(stream | condition | select(not));
def any(condition): any(.[]; condition);
def all(condition): all(.[]; condition);
def any: any(.);
def all: all(.);
def first: .[0];
def last: .[-1];
def nth($n): .[$n];
def nth($n; stream):
  if $n < 0 then error("Out of bounds negative array index") else first(skip($n; stream)) end;
def add(stream): [stream] | add;
def IN(stream): . as $wanted | any(stream; . == $wanted);
def IN(source; stream): any(source; IN(stream));
def INDEX(stream; key): [stream | {(key | tostring): .}] | add // {};
def INDEX(key): INDEX(.[]; key);
def JOIN($index; stream; key; f): stream | [., $index[key]] | f;
def JOIN($index; stream; key): JOIN($index; stream; key; .);
def JOIN($index; key): [JOIN($index; .[]; key)];

# Paths
def paths: skip(1; path(..));
def paths(condition): skip(1; path_value(..)) | select(.[1] | condition) | .[0];
def leaf_paths: paths(scalars);
def getpath($path): reduce $path[] as $step (.; .[$step]);
def del(f): delpaths([path(f)]);
def pick(f): reduce path_value(f) as [$path, $value] (null; setpath($path; $value));
def walk(f): def up: if type == "array" then map(up) else .[]? |= up end | f; up;
def truncate_stream(events): . as $depth | null | events | select(.[0] | length > $depth) | .[0] |= .[$depth:];
def fromstream(events):
  foreach events as $event ([null, false];
    (if .[1] then null else .[0] end) as $value
    | if ($event | length) == 2 then [($value | setpath($event[0]; $event[1])), $event[0] == []]
      else [$value, ($event[0] | length) == 1] end;
    select(.[1]) | .[0]);

# Arrays and objects
def in(whole): . as $key | whole | has($key);
def inside(whole): . as $part | whole | contains($part);
def to_entries: [keys_unsorted[] as $key | {$key, value: .[$key]}];
def from_entries:
  map({(.key // .Key // .name // .Name): (if has("value") then .value else .Value end)}) | add // {};
def with_entries(f): to_entries | map(f) | from_entries;
def group_by(f): _group_by(map([f]));
def sort_by(f): [group_by(f)[][]];
def unique_by(f): [group_by(f)[][0]];
def unique: [_group_by(.)[][0]];
def min_by(f): _min_by(map([f]));
def max_by(f): _max_by(map([f]));
def min: _min_by(.);
def max: _max_by(.);
def flatten($depth):
  def leaves($depth): .[] | if type == "array" and $depth != 0 then leaves($depth - 1) else . end;
  if $depth < 0 then error("flatten depth must not be negative") else [leaves($depth)] end;
def flatten: flatten(infinite);
def transpose: [range(map(length) | max // 0) as $column | map(.[$column])];
def combinations: reduce .[] as $choices ([]; . + ($choices[] | [.]));
def combinations($n): [range($n) as $_ | .] | combinations;
def indices($part):
  if type == "array" then .[$part | if type == "array" then . else [.] end]
  elif type == "string" then _string_indices($part)
  else .[$part] end;
def index($part): indices($part) | first;
def rindex($part): indices($part) | last;

# Strings
def trim: ltrim | rtrim;
def @text: tostring;
def @json: tojson;
def @html: format("html");
def @uri: format("uri");
def @csv: format("csv");
def @tsv: format("tsv");
def @sh: format("sh");
def @base64: format("base64");
def @base64d: format("base64d");
def @base32: format("base32");
def @base32d: format("base32d");

# Regular expressions. A lone argument may be `[expression, flags]`.
def _with_flags: if type == "array" then . else [.] end;
def test($regex): ($regex | _with_flags) as [$regex, $flags] | test($regex; $flags);
def match($regex; $flags): _matches($regex; $flags)[];
def match($regex): ($regex | _with_flags) as [$regex, $flags] | match($regex; $flags);
def capture($regex; $flags): _pieces($regex; $flags)[] | objects;
def capture($regex): ($regex | _with_flags) as [$regex, $flags] | capture($regex; $flags);
def scan($regex; $flags):
  match($regex; "g" + $flags) | if .captures == [] then .string else [.captures[].string] end;
def scan($regex): scan($regex; null);
def splits($regex; $flags): _pieces($regex; "g" + $flags)[] | strings;
def splits($regex): splits($regex; null);
def split($regex; $flags): [splits($regex; $flags)];
def sub($regex; replacement; $flags):
  . as $text
  | _pieces($regex; $flags)
  | map(if type == "object" then [replacement] else . end)
  | ([.[] | arrays | length] | max // 0) as $count
  | if $count == 0 then $text
    else range($count) as $at | map(if type == "array" then .[$at] else . end) | add end;
def sub($regex; replacement): sub($regex; replacement; null);
def gsub($regex; replacement; $flags): sub($regex; replacement; "g" + $flags);
def gsub($regex; replacement): sub($regex; replacement; "g");

# Numbers and dates
def abs: if . < 0 then -. else . end;
def nearbyint: rint;
def exp2: pow(2; .);
def exp10: pow(10; .);
def todateiso8601: strftime("%Y-%m-%dT%H:%M:%SZ");
def fromdateiso8601: strptime("%Y-%m-%dT%H:%M:%SZ") | mktime;
def todate: todateiso8601;
def fromdate: fromdateiso8601;

# Input and output
def input: first(inputs, error("No more inputs"));
def debug: ("\(["DEBUG:", .])\n" | stderr | empty), .;
def debug(message): (message | debug | empty), .;
def halt: _halt(0);
def halt_error($status): if type == "string" then . else "\(.)\n" end | stderr | _halt($status);
def halt_error: halt_error(5);
