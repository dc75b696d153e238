#include "weights/pickle.h"

#include <charconv>

#include "base/bounds.h"
#include "base/bytes.h"

namespace graft::core::pickle {
namespace {

static_assert(bounds::pickle_bytes <= UINT32_MAX, "Value::length must hold any text");

Value integer(int64_t number) { return {Kind::integer, 0, number}; }

class Unpickler {
 public:
  explicit Unpickler(std::string_view bytes) : bytes_(bytes), in_(bytes) {}

  Document run() {
    for (auto op = static_cast<Op>(in_.u8()); op != Op::stop; op = static_cast<Op>(in_.u8())) {
      if (++steps_ > bounds::pickle_steps) {
        throw InputError("its pickle is past the limit of ", with_commas(bounds::pickle_steps),
                         " instructions");
      }
      execute(op);
    }
    document_.root = pop();
    document_.bytes = bytes_.substr(0, in_.position());
    return std::move(document_);
  }

 private:
  void execute(Op op) {
    switch (op) {
      case Op::proto:
      case Op::frame:
        in_.take(op == Op::proto ? 1 : 8);
        break;
      case Op::mark:
        marks_.push_back(stack_.size());
        break;
      case Op::pop:
        pop();
        break;
      case Op::pop_mark:
        pop_to_mark();
        break;
      case Op::binput:
      case Op::long_binput:
        remember(op == Op::binput ? in_.u8() : in_.u32());
        break;
      case Op::memoize:
        remember(memo_.size());
        break;
      case Op::append:
      case Op::appends:
      case Op::additems:
        add_items(op == Op::append ? pop_some(1) : pop_to_mark());
        break;
      case Op::setitem:
      case Op::setitems:
        add_entries(op == Op::setitem ? pop_some(2) : pop_to_mark());
        break;
      case Op::build:
        top_object().state = pop();  // The right side comes first.
        break;
      default:
        push(new_value(op));
    }
  }

  Value new_value(Op op) {
    switch (op) {
      case Op::dup:
        return top();
      case Op::binget:
      case Op::long_binget:
        return recall(op == Op::binget ? in_.u8() : in_.u32());
      case Op::none:
        return {};
      case Op::newtrue:
      case Op::newfalse:
        return integer(op == Op::newtrue ? 1 : 0);
      case Op::int_line:
        return decimal();
      case Op::binint:
        return integer(in_.i32());
      case Op::binint1:
        return integer(in_.u8());
      case Op::binint2:
        return integer(in_.u16());
      case Op::long1:
      case Op::long4:
        return twos_complement(op == Op::long1 ? in_.u8() : in_.u32());
      case Op::binfloat:
        return skipped(8);
      case Op::short_binstring:
      case Op::short_binunicode:
        return text(in_.u8());
      case Op::binstring:
      case Op::binunicode:
        return text(in_.u32());
      case Op::binunicode8:
        return text(in_.u64());
      case Op::short_binbytes:
        return skipped(in_.u8());
      case Op::binbytes:
        return skipped(in_.u32());
      case Op::binbytes8:
      case Op::bytearray8:
        return skipped(in_.u64());
      case Op::empty_tuple:
      case Op::empty_list:
      case Op::empty_set:
        return sequence({});
      case Op::tuple:
      case Op::frozenset:
        return sequence(pop_to_mark());
      case Op::tuple1:
      case Op::tuple2:
      case Op::tuple3:
        return sequence(pop_some(1 + distance(Op::tuple1, op)));
      case Op::empty_dict:
        return make(Kind::dict, {});
      case Op::global:
        return make(Kind::global, {.head = line(), .arguments = line()});
      case Op::stack_global:
      case Op::reduce:
      case Op::newobj:
      case Op::newobj_ex: {
        const std::vector<Value> parts = pop_some(op == Op::newobj_ex ? 3 : 2);
        return make(op == Op::stack_global ? Kind::global : Kind::call,
                    {.head = parts[0], .arguments = parts[1]});
      }
      case Op::ext1:
      case Op::ext2:
      case Op::ext4:
        return skipped(size_t{1} << distance(Op::ext1, op));
      case Op::obj:  // An old-style class of Python 2.
        pop_to_mark();
        return make(Kind::call, {});
      case Op::binpersid:
        document_.persistent_ids.push_back(top());
        return make(Kind::persistent, {.head = pop()});
      default:
        damaged("an instruction is not of protocols 2 to 5");
    }
  }

  static size_t distance(Op from, Op to) { return static_cast<size_t>(to) - static_cast<size_t>(from); }

  [[noreturn]] void damaged(std::string_view cause) const {
    throw InputError("its pickle is damaged at byte ", in_.position(), ": ", cause);
  }

  void push(Value value) {
    if (stack_.size() == bounds::pickle_stack) {
      throw InputError("its pickle's stack is past the limit of ", with_commas(bounds::pickle_stack),
                       " values");
    }
    stack_.push_back(value);
  }

  void require(size_t count) const {
    if (stack_.size() - (marks_.empty() ? 0 : marks_.back()) < count) {
      damaged("an instruction lacks its operands");
    }
  }

  Value top() const {
    require(1);
    return stack_.back();
  }

  Value pop() {
    const Value value = top();
    stack_.pop_back();
    return value;
  }

  std::vector<Value> pop_some(size_t count) {
    require(count);
    std::vector<Value> values(stack_.end() - static_cast<ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return values;
  }

  std::vector<Value> pop_to_mark() {
    if (marks_.empty()) damaged("an instruction lacks its mark");
    std::vector<Value> values = pop_some(stack_.size() - marks_.back());
    marks_.pop_back();
    return values;
  }

  void remember(size_t index) {
    // Python counts up, so a leap can only be an attempt to take memory.
    if (index > steps_) damaged("a memo index is out of range");
    if (index >= memo_.size()) memo_.resize(index + 1);
    memo_[index] = top();
  }

  Value recall(size_t index) const {
    if (index >= memo_.size()) damaged("a reference leads nowhere");
    return memo_[index];
  }

  Value skipped(uint64_t length) {
    in_.take(length);
    return {};
  }

  Value text(uint64_t length) {
    const auto offset = static_cast<int64_t>(in_.position());
    in_.take(length);
    return {Kind::text, static_cast<uint32_t>(length), offset};
  }

  Value line() {
    const Value value = text(in_.rest().find('\n'));
    in_.take(1);
    return value;
  }

  Value decimal() {
    const Value digits = line();
    const char* first = &bytes_[digits.number];
    int64_t number = 0;
    return std::from_chars(first, first + digits.length, number).ec == std::errc() ? integer(number)
                                                                                   : Value{};
  }

  Value twos_complement(size_t width) {
    if (width > 8) return skipped(width);
    if (width == 0) return integer(0);
    const size_t spare_bits = 64 - (8 * width);
    return integer(static_cast<int64_t>(in_.number(width) << spare_bits) >> spare_bits);
  }

  Value make(Kind kind, Object content) {
    if (document_.objects.size() == bounds::pickle_objects) {
      throw InputError("its pickle is past the limit of ", with_commas(bounds::pickle_objects), " objects");
    }
    document_.objects.push_back(std::move(content));
    return {kind, 0, std::ssize(document_.objects) - 1};
  }

  Value sequence(std::vector<Value> items) { return make(Kind::sequence, {.items = std::move(items)}); }

  Object& top_object() {
    if (!top().has_object()) damaged("a plain value is used as a container");
    return document_.objects[top().number];
  }

  void add_items(const std::vector<Value>& values) {
    std::vector<Value>& items = top_object().items;
    items.insert(items.end(), values.begin(), values.end());
  }

  void add_entries(const std::vector<Value>& values) {
    if (values.size() % 2 != 0) damaged("a key lacks its value");
    Object& dict = top_object();
    for (size_t i = 0; i < values.size(); i += 2) dict.entries.emplace_back(values[i], values[i + 1]);
  }

  std::string_view bytes_;
  ByteReader in_;
  Document document_;
  std::vector<Value> stack_;
  std::vector<size_t> marks_;
  std::vector<Value> memo_;
  size_t steps_ = 0;
};

}  // namespace

const Object& Document::object(Value value) const {
  static const Object nothing;
  return value.has_object() ? objects[value.number] : nothing;
}

std::string_view Document::text(Value value) const {
  return value.kind == Kind::text ? bytes.substr(value.number, value.length) : "";
}

std::string Document::global_name(Value value) const {
  if (value.kind != Kind::global) return "";
  // Cut short, because a file can make the caller ask for one name very often.
  constexpr size_t longest = 100;
  std::string name(text(object(value).head).substr(0, longest));
  return name.append(".").append(text(object(value).arguments).substr(0, longest));
}

Document parse(std::string_view bytes) { return Unpickler(bytes).run(); }

}  // namespace graft::core::pickle
