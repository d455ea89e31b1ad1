//! Prints the fixed kernel that runs bytecode: a loop that fetches an instruction and branches to
//! the handler of its opcode. Handlers are made from the patterns that compiled kernels use.

use super::{
    ARGUMENT_WORDS, CLUSTER_OPCODES, Encoded, NO_SLOT, OPCODES, Opcode, SLOTS, immediate_operand,
    width,
};
use crate::assembly::{Operation, Route, expand};
use crate::ir::Type;
use crate::pass::{Precision, Storage};
use crate::print::{Dialect, ENTRY_NAME, halves, ptx};
use std::fmt::{self, Write};

/// The most threads that any kernel has in a block.
const MAX_THREADS: u32 = 1024;

/// The runner for NVIDIA's driver. Its one parameter is [`super::arguments`], by value.
pub fn runner_ptx(precision: Precision, has_clusters: bool) -> String {
    print(&Ptx(precision), has_clusters)
}

/// The runner as source, with the parameter of [`runner_ptx`].
pub fn runner_source(precision: Precision, dialect: Dialect) -> String {
    print(&Source(precision, dialect), false)
}

/// What a handler holds for one field of the instruction.
#[derive(Clone, Copy)]
struct Variable {
    of: Type,
    /// The byte of the instruction that names its slot.
    field: usize,
}

/// What a variable is when its field has no slot.
#[derive(Clone, Copy)]
enum Otherwise {
    /// That never happens.
    Never,
    Immediate,
    True,
}

const GUARD: Variable = Variable { of: Type::Bool, field: Encoded::GUARD };

/// The few things that the runner needs to say, beyond the patterns.
trait Language {
    /// Up to the first handler, with the labels `next` and `jump`, which goes to the immediate.
    fn opening(&self, text: &mut String, opcodes: usize) -> fmt::Result;
    fn begin_handler(&self, text: &mut String, opcode: usize) -> fmt::Result;
    fn read(&self, text: &mut String, variable: Variable, otherwise: Otherwise) -> fmt::Result;
    /// Defines the variables of its results, as zeros where the guard fails.
    fn operate(&self, text: &mut String, operation: Operation, first_result: usize) -> fmt::Result;
    fn write(&self, text: &mut String, variable: Variable) -> fmt::Result;
    fn end_handler(&self) -> &'static str;
    fn closing(&self) -> &'static str;
}

fn print(language: &dyn Language, has_clusters: bool) -> String {
    let opcodes = &OPCODES[..OPCODES.len() - if has_clusters { 0 } else { CLUSTER_OPCODES }];
    let mut text = String::new();
    let mut body = || {
        language.opening(&mut text, opcodes.len())?;
        for (number, opcode) in opcodes.iter().enumerate() {
            language.begin_handler(&mut text, number)?;
            handler(language, &mut text, *opcode)?;
            text.push_str(language.end_handler());
        }
        text.write_str(language.closing())
    };
    body().expect("writing to a string cannot fail");
    text
}

/// Every read comes before any write, since a result may have the slot of an operand.
fn handler(
    language: &dyn Language,
    text: &mut String,
    (operation, partner): Opcode,
) -> fmt::Result {
    if operation.takes_guard() {
        language.read(text, GUARD, Otherwise::True)?;
    }
    for (at, variable) in operands(operation).enumerate() {
        let may_be_constant = immediate_operand(operation) == Some(at);
        let otherwise = if may_be_constant { Otherwise::Immediate } else { Otherwise::Never };
        language.read(text, variable, otherwise)?;
    }
    for (first_result, operation) in [operation].into_iter().chain(partner).enumerate() {
        language.operate(text, operation, first_result)?;
        results(operation, first_result).try_for_each(|result| language.write(text, result))?;
    }
    Ok(())
}

fn variables<const N: usize>(
    types: [Option<Type>; N],
    first_field: usize,
) -> impl Iterator<Item = Variable> {
    types.into_iter().flatten().zip(first_field..).map(|(of, field)| Variable { of, field })
}

fn operands(operation: Operation) -> impl Iterator<Item = Variable> {
    variables(operation.pattern().operands, Encoded::OPERANDS)
}

fn results(operation: Operation, first: usize) -> impl Iterator<Item = Variable> {
    variables(operation.pattern().results, Encoded::RESULTS + first)
}

/// The variable that a placeholder stands for, if any.
fn variable(key: u8, operation: Operation, first_result: usize) -> Option<Variable> {
    match key {
        b'r' | b's' => results(operation, first_result).nth((key - b'r').into()),
        b'a'..=b'd' => operands(operation).nth((key - b'a').into()),
        _ => None,
    }
}

struct Ptx(Precision);

impl Ptx {
    fn name(variable: Variable) -> String {
        format!("{}{}", ptx::REGISTER_CLASSES[variable.of as usize].1, variable.field)
    }

    /// Puts a field in `%slot`, and the slot's address in `%address`.
    fn locate(text: &mut String, field: usize) -> fmt::Result {
        // Each digit picks a byte: 0 to 3 are those of the half, and 4 is a zero.
        let (half, byte) = (["%low", "%high"][field / 4], field % 4);
        writeln!(text, "  prmt.b32 %slot, {half}, 0, 0x444{byte};")?;
        writeln!(text, "  mad.wide.u32 %address, %slot, 4, %slots;")
    }

    /// The register and type in which a variable goes to its slot. A predicate cannot.
    fn stored(&self, variable: Variable) -> (String, &'static str) {
        match variable.of {
            Type::Bool => ("%truth".into(), "b32"),
            of => (Self::name(variable), ["b32", "b64"][width(of, self.0) - 1]),
        }
    }
}

impl Language for Ptx {
    fn opening(&self, text: &mut String, opcodes: usize) -> fmt::Result {
        let (argument_bytes, slot_bytes, step) = (8 * ARGUMENT_WORDS, 4 * SLOTS, Encoded::BYTES);
        let handlers: Vec<_> = (0..opcodes).map(|number| format!("handler{number}")).collect();
        let target =
            if opcodes == OPCODES.len() { ptx::CLUSTER_TARGET } else { ptx::OLDEST_TARGET };
        let (heading, handlers) = ([target, ptx::HEADING].concat(), handlers.join(", "));
        writeln!(
            text,
            "{heading}.visible .entry {ENTRY_NAME}(.param .align 8 .b8 arguments[{argument_bytes}])
.maxntid {MAX_THREADS}, 1, 1
{{"
        )?;
        ptx::declare_registers(text, self.0, [size_of::<u64>() as u32; 4])?;
        writeln!(
            text,
            "  .local .align 8 .b8 slots[{slot_bytes}];
  .reg .b64 %slots, %arguments, %program, %at, %address;
  .reg .b64 %fields, %immediate, %next_fields, %next_immediate;
  .reg .b32 %low, %high, %short_immediate, %slot, %truth, %shared_address;
  .reg .pred %has_slot;
  mov.u64 %slots, slots;
  mov.u64 %arguments, arguments;
  ld.param.u64 %program, [arguments];
  mov.u64 %immediate, 0;
jump:
  add.u64 %at, %program, %immediate;
  ld.global.nc.v2.b64 {{%fields, %immediate}}, [%at];
  bra.uni dispatch;
next:
  mov.b64 %fields, %next_fields;
  mov.b64 %immediate, %next_immediate;
dispatch:
  add.u64 %at, %at, {step};
  ld.global.nc.v2.b64 {{%next_fields, %next_immediate}}, [%at];
  mov.b64 {{%low, %high}}, %fields;
  cvt.u32.u64 %short_immediate, %immediate;
  and.b32 %slot, %low, 255;
handlers: .branchtargets {handlers};
  brx.idx.uni %slot, handlers;"
        )
    }

    fn begin_handler(&self, text: &mut String, opcode: usize) -> fmt::Result {
        writeln!(text, "handler{opcode}:")
    }

    fn read(&self, text: &mut String, variable: Variable, otherwise: Otherwise) -> fmt::Result {
        let (register, bits) = self.stored(variable);
        Self::locate(text, variable.field)?;
        let default = match otherwise {
            Otherwise::Never => None,
            Otherwise::Immediate if bits == "b64" => Some("%immediate"),
            Otherwise::Immediate => Some("%short_immediate"),
            Otherwise::True => Some("1"),
        };
        if let Some(default) = default {
            writeln!(text, "  mov.{bits} {register}, {default};")?;
            write!(text, "  setp.ne.u32 %has_slot, %slot, {NO_SLOT};\n  @%has_slot")?;
        }
        writeln!(text, "  ld.local.{bits} {register}, [%address];")?;
        match variable.of {
            Type::Bool => writeln!(text, "  setp.ne.u32 {}, %truth, 0;", Self::name(variable)),
            _ => Ok(()),
        }
    }

    fn operate(&self, text: &mut String, operation: Operation, first_result: usize) -> fmt::Result {
        let base = operands(operation).next().map(Self::name).unwrap_or_default();
        let place = match (operation, operation.route()) {
            (_, Some(Route::Shared | Route::Cluster)) => {
                writeln!(text, "  add.u32 %shared_address, {base}, %short_immediate;")?;
                "[%shared_address]"
            }
            (_, Some(_)) => {
                writeln!(text, "  add.u64 %address, {base}, %immediate;")?;
                "[%address]"
            }
            (Operation::Argument(_), _) => {
                writeln!(text, "  add.u64 %address, %arguments, %immediate;")?;
                "[%address]"
            }
            _ => "jump",
        };
        for result in results(operation, first_result).filter(|_| operation.takes_guard()) {
            let (register, bits) = self.stored(result);
            writeln!(text, "  mov.{bits} {register}, 0;")?;
        }
        text.push_str("  ");
        expand(text, operation.pattern().ptx, |text, key| {
            match (variable(key, operation, first_result), key) {
                (Some(variable), _) => text.push_str(&Self::name(variable)),
                (_, b'G') => text.extend(["@", &Self::name(GUARD), " "]),
                (_, b'@') => text.push_str(place),
                _ => text.push_str(ptx::qualifier(key, operation, self.0)),
            }
        });
        text.write_char('\n')
    }

    fn write(&self, text: &mut String, variable: Variable) -> fmt::Result {
        let (register, bits) = self.stored(variable);
        if variable.of == Type::Bool {
            writeln!(text, "  selp.b32 %truth, 1, 0, {};", Self::name(variable))?;
        }
        Self::locate(text, variable.field)?;
        writeln!(text, "  st.local.{bits} [%address], {register};")
    }

    fn end_handler(&self) -> &'static str {
        "  bra.uni next;\n"
    }

    fn closing(&self) -> &'static str {
        "}\n"
    }
}

struct Source(Precision, Dialect);

impl Source {
    /// A `Bool` is held as the word that it is in its slot.
    fn type_name(&self, of: Type) -> &'static str {
        crate::print::type_name(if of == Type::Bool { Type::U32 } else { of }, self.0)
    }

    /// The member of the union of slots that has this type.
    fn member(of: Type) -> &'static str {
        match of {
            Type::Bool | Type::U32 => "narrow",
            Type::U64 => "wide",
            Type::Real => "reals",
        }
    }

    fn slot(&self, Variable { of, field }: Variable) -> String {
        format!("slots.{}[FIELD({field}) / {}]", Self::member(of), width(of, self.0))
    }
}

impl Language for Source {
    fn opening(&self, text: &mut String, _: usize) -> fmt::Result {
        let Self(precision, dialect) = *self;
        let (acquire, fused) =
            (dialect.acquire_prelude(precision), dialect.multiply_add(precision));
        let (halves, root) =
            (halves::functions(dialect, Storage::F16), dialect.square_root(precision));
        let (real, step) = (self.type_name(Type::Real), Encoded::BYTES);
        writeln!(
            text,
            "{acquire}{halves}
#define FUSED {fused}
#define SQUARE_ROOT {root}
#define FIELD(byte) ((unsigned)(now.x >> 8 * byte) & 255)
template <int SLOTS> union Slots {{
  unsigned narrow[SLOTS];
  unsigned long long wide[SLOTS / 2];
  {real} reals[SLOTS * 4 / sizeof({real})];
}};
struct Arguments {{ unsigned long long words[{ARGUMENT_WORDS}]; }};
extern \"C\" __global__ void __launch_bounds__({MAX_THREADS}) {ENTRY_NAME}(const Arguments arguments) {{
  extern __shared__ double2 fftune_shared[];
  Slots<{SLOTS}> slots;
  Slots<2> immediate;
  const ulonglong2 *program = (const ulonglong2 *)arguments.words[0], *at;
  ulonglong2 now, ahead;
  now.y = 0;
jump:
  at = program + now.y / {step};
  ahead = *at;
next:
  now = ahead;
  ahead = *++at;
  immediate.wide[0] = now.y;
  switch (FIELD(0)) {{"
        )
    }

    fn begin_handler(&self, text: &mut String, opcode: usize) -> fmt::Result {
        writeln!(text, "  case {opcode}: {{")
    }

    fn read(&self, text: &mut String, variable: Variable, otherwise: Otherwise) -> fmt::Result {
        let Variable { of, field } = variable;
        write!(text, "    {} v{field} = ", self.type_name(of))?;
        let has_none = format_args!("FIELD({field}) == {NO_SLOT}");
        match otherwise {
            Otherwise::Never => {}
            Otherwise::Immediate => {
                write!(text, "{has_none} ? immediate.{}[0] : ", Self::member(of))?
            }
            Otherwise::True => write!(text, "{has_none} ? 1 : ")?,
        }
        writeln!(text, "{};", self.slot(variable))
    }

    fn operate(&self, text: &mut String, operation: Operation, first_result: usize) -> fmt::Result {
        let base = Encoded::OPERANDS;
        let place = match (operation, operation.route()) {
            (_, Some(Route::Shared)) => {
                format!("((char *)fftune_shared + (unsigned)(v{base} + now.y))")
            }
            (_, Some(_)) => format!("(v{base} + now.y)"),
            (Operation::Argument(_), _) => "arguments.words[now.y / 8]".into(),
            _ => "jump".into(),
        };
        text.push_str("    ");
        for Variable { of, field } in results(operation, first_result) {
            write!(text, "{} v{field} = 0; ", self.type_name(of))?;
        }
        if operation.takes_guard() {
            write!(text, "if (v{}) ", GUARD.field)?;
        }
        text.push_str("{ ");
        let pattern = operation.pattern();
        expand(text, pattern.c, |text, key| match (variable(key, operation, first_result), key) {
            (Some(variable), _) => text.push_str(&format!("v{}", variable.field)),
            (_, b'@') => text.push_str(&place),
            _ => text.push_str(self.type_name(pattern.of)),
        });
        text.write_str(" }\n")
    }

    fn write(&self, text: &mut String, variable: Variable) -> fmt::Result {
        writeln!(text, "    {} = v{};", self.slot(variable), variable.field)
    }

    fn end_handler(&self) -> &'static str {
        "    goto next;\n  }\n"
    }

    fn closing(&self) -> &'static str {
        "  }\n}\n"
    }
}
