// A program that uses the namespace `rtpskit`, and has common names of its own. CI puts every header before
// it, so one of these that rtpskit also had would be ambiguous.

using namespace rtpskit;

struct Shape;
struct Link;
struct Mode;
struct Host;
struct List;
struct Pool;
struct Group;
struct Peer;
struct Endpoint;
struct Cache;
struct Entity;
struct Handle;
struct Lock;
struct Node;
struct Proxy;
struct Machine;
struct Message;
struct Name;
struct Options;
struct Router;
struct Runtime;
struct Schedule;
struct Slots;
struct State;
struct Status;
struct Callback;
struct Config;
struct Context;
struct Sample;
struct Storage;

void use(Shape*, Link*, Mode*, Host*, List*, Pool*, Group*, Peer*, Endpoint*, Cache*, Entity*, Handle*, Lock*,
         Node*, Proxy*, Machine*, Message*, Name*, Options*, Router*, Runtime*, Schedule*, Slots*, State*,
         Status*, Callback*, Config*, Context*, Sample*, Storage*);

const int after = 1;
const int fail = 2;
const int load = 3;
const int store = 4;
const int wire = 5;

int main() { return after + fail + load + store + wire - 15; }
