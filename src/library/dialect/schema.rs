//! The form of a dialect file. `docs/dialects.md` describes it.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::patterns::Patterns;
use crate::logic::Kind;

/// What a guard does when its condition is false.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Failure {
    Raises,
    /// It returns an error status, which the caller must look at.
    Returns,
    Aborts,
    /// It is compiled out of release builds.
    DebugOnly,
}

/// How the arguments of an error message are written.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MessageStyle {
    /// `"text ", value`
    Arguments,
    /// `"text " + std::to_string(value)`
    Concatenated,
    /// `"text " << value`
    Stream,
    /// `"text %lld", (long long)(value)`
    Printf,
    /// `f"text {value}"`
    Interpolated,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FixTemplate {
    pub text: String,
    pub message: MessageStyle,
    /// Text that the file must already hold, so that the patch is in its idiom.
    #[serde(default)]
    pub file_has: Vec<String>,
    /// The template is not used in a file that has this text more often than the first of `file_has`.
    pub rival: Option<String>,
    /// Long calls are wrapped under their first argument, as Google's style has it.
    #[serde(default)]
    pub aligns: bool,
    /// Patterns for the function's return type. Such a template cannot be used in a lambda.
    #[serde(default)]
    pub returns: Vec<String>,
    /// Patterns for the type of the parameter that fills `{context}`.
    #[serde(default)]
    pub context: Vec<String>,
}

/// A function that runs before another and whose checks protect it.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Prelude {
    /// Part of the protected function's name, or the macro that defines it.
    pub of: String,
    /// The same for the function that runs first.
    pub is: String,
}

/// Files that declare operators, and so tell what users can call and with what.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RegistrySource {
    /// A file or a folder, looked for in each folder above the reviewed file.
    pub path: String,
    pub format: RegistryFormat,
}

#[derive(Debug, PartialEq, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RegistryFormat {
    /// YAML entries with `func:` and `dispatch:`.
    Signatures,
    /// `REGISTER_OP("Name").Attr("n: int >= 1")`.
    Attributes,
}

/// Lists of name patterns. A dialect adds to those of the dialects that it extends.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Names {
    /// Calls and constants that are an error status.
    pub failures: Patterns,
    pub successes: Patterns,
    /// Calls that run their lambda arguments once, in place.
    pub dispatchers: Patterns,
    /// Calls that check nothing and change nothing.
    pub inert: Patterns,
    /// Calls that compute or store, and so refuse no argument, although they may change one.
    pub computers: Patterns,
    /// Calls that may check their arguments, where the definition is not in reach.
    pub checkers: Patterns,
    /// Calls whose result is a status that must be looked at.
    pub must_use: Patterns,
    /// Types that hold such a status, and names of `auto` variables that do.
    pub statuses: Patterns,
    /// Methods of an expression over whole tensors that give one element for each of its elements.
    pub elementwise: Patterns,
    /// Calls that store a Python call's arguments in variables, as a format says.
    pub argument_parsers: Patterns,
    pub exceptions: Patterns,
    /// Assertions that take a condition and then a message, so that a proper check can replace them.
    pub plain_assertions: Patterns,
    /// Methods that make a kernel's call fail, but do not leave the kernel.
    pub error_recorders: Patterns,
    /// Decorators that compile a function for a device, where it cannot raise an error.
    pub kernel_decorators: Patterns,
    /// Functions that a tracer may run on stand-ins for their arguments, which have no truth value.
    pub traced_functions: Patterns,
    /// Words at the end of a function's name that are no part of its operator's name.
    pub implementation_suffixes: Patterns,
    /// Functions that users reach with no check on the way.
    pub entries: Patterns,
    /// Decorators, macros and calls that make the functions they name entries.
    pub registrars: Patterns,
    /// Top-level calls of the form `MACRO(stub, &kernel)`.
    pub stub_registrars: Patterns,
    /// Parameters whose values the framework supplies, not the user.
    pub trusted: Patterns,
    /// Types that a running kernel is given a pointer to.
    pub contexts: Patterns,
    /// The same for a kernel that is being constructed.
    pub setup_contexts: Patterns,
    /// Top-level calls of the form `MACRO(stub)`.
    pub stub_definers: Patterns,
    /// Integer types of 32 bits.
    pub narrow_types: Patterns,
    /// Integer types of 64 bits.
    pub wide_types: Patterns,
    /// Variables and calls that tell a thread on a device which block of the launch it is in.
    pub positions: Patterns,
    /// Built-in variables of a device whose fields have 32 bits.
    pub launch_variables: Patterns,
    /// Macros whose last arguments are a thread's 32-bit position and its limit. If the name ends in `_TYPE`, the position's type follows.
    pub position_loops: Patterns,
    /// Calls that give a thread's position among all threads, in 64 bits.
    pub global_positions: Patterns,
    /// Calls and macros that launch a kernel, beside CUDA's own syntax.
    pub launchers: Patterns,
    /// Types through which a helper gets a tensor's elements, and not the tensor.
    pub view_types: Patterns,
    /// Functions that take a kernel, its grid, block, shared memory and stream, and then its arguments.
    pub launch_calls: Patterns,
    /// Names that show that code keeps its tensors within 32-bit indices.
    pub width_checks: Patterns,
    /// Functions that refuse a tensor of 2^31 elements or more.
    pub size_limiters: Patterns,
    /// Functions that make a tensor of the shape that is their first argument.
    pub factories: Patterns,
    /// Functions that divide their first argument by the second, and round up.
    pub rounding_divisions: Patterns,
    /// Functions and types that turn a number of elements into the size of a launch.
    pub grid_makers: Patterns,
    /// Tensors that have one offset for each row of another.
    pub offset_tables: Patterns,
    /// Types of the argument from which a kernel learns its position in the launch.
    pub work_items: Patterns,
    /// Calls that compare the memory of two tensors.
    pub overlap_checks: Patterns,
    /// Calls by which a meta function asks for an output with certain strides.
    pub output_layouts: Patterns,
    /// Words in the name of a function, file or folder that say which backend it is for.
    pub backends: Patterns,
    /// Python parameters that are lists of integers where they have no annotation.
    pub extents: Patterns,
    /// Lists that hold the sizes of a sliding window.
    pub windows: Patterns,
    /// Parameters that receive the gradient of an operator's result.
    pub gradients: Patterns,
    /// Types of a resource that holds a tensor of any dtype.
    pub variables: Patterns,
    /// Types of the values on an interpreter's stack. A function that takes such a stack is an entry.
    pub boxes: Patterns,
    /// Macros whose body binds functions to Python directly, so that no dispatcher looks at their tensors.
    pub binders: Patterns,
    /// Methods that give a tensor another shape without a copy, and fail if its strides do not allow that.
    pub views: Patterns,
    /// Methods whose result has its axes in another order than its memory.
    pub transposers: Patterns,
    /// Other methods whose result shares its memory, and skips or repeats elements of it.
    pub slicers: Patterns,
    /// Methods that do so unless their first argument names the first axis.
    pub axis_slicers: Patterns,
    /// Methods whose result has the same elements in the same order, and shares their memory where it can.
    pub reshaping_views: Patterns,
    /// Methods that take a tensor with any layout, on any device.
    pub indifferent: Patterns,
    /// Methods of a tensor that are easily taken for attributes.
    pub tensor_methods: Patterns,
    /// Attributes that are tuples.
    pub tuples: Patterns,
    /// Checks whose second argument must be a function that gives the message.
    pub lazy_checks: Patterns,
    /// Checks that record their error in the context, and return only from the function that holds them.
    pub local_guards: Patterns,
    /// Types of list whose `[]` throws on a bad index.
    pub checked_lists: Patterns,
    /// Types of a parameter that make a function an entry.
    pub entry_parameters: Patterns,
    /// Classes whose methods mean what the dialect says, even where their definition is in reach.
    pub modelled_classes: Patterns,
    /// Calls whose result has the dtype of their first argument. They may refuse a shape or an axis, but no dtype.
    pub reshapers: Patterns,
    /// Calls that take sizes, and refuse only negative ones.
    pub allocators: Patterns,
    /// Calls that hand the work to the eager kernel, with all its checks.
    pub fallbacks: Patterns,
    /// Calls that may refuse a tensor's elements, beyond an index that is too large.
    pub value_checks: Patterns,
    /// Calls that may refuse a dtype.
    pub dtype_checks: Patterns,
    /// Decorators that convert the dtypes of the arguments before the function sees them.
    pub converters: Patterns,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DialectFile {
    pub extends: Option<String>,
    /// Text that marks a file, or its path, as belonging to the library.
    pub markers: Vec<String>,
    /// These count only in a file that shows no marker of any dialect.
    pub weak_markers: Vec<String>,
    /// Folders whose files belong to the library, whatever their text shows.
    pub folders: Vec<String>,
    /// Patterns for the library's own core files, which the dialect stands in for. They are not parsed.
    pub modelled_files: Vec<String>,
    /// Whether a public function that nothing in reach calls is taken to be called by users.
    pub public_is_entry: Option<bool>,
    /// How many leading sizes can be read from any shape without a crash. Past its rank they are stale numbers.
    pub inline_axes: Option<i64>,
    /// Whether the library makes no tensor with more axes than its arrays of sizes hold.
    pub limits_rank: Option<bool>,
    /// Whether errors are exceptions. If not, a call can refuse a value only by its result or through a context.
    pub throws: Option<bool>,
    /// Whether a user's tensor may have any strides, and lie on any device.
    pub strided: Option<bool>,
    /// Whether operators are called by a program that was traced in advance.
    pub traced: Option<bool>,
    /// A name may begin with `*`.
    pub types: BTreeMap<Kind, Vec<String>>,
    pub optional_types: Patterns,
    pub list_types: Patterns,
    /// The library's constant for each element type.
    pub dtypes: BTreeMap<String, String>,
    /// The values of enumerators, by their last two or three words.
    pub constants: BTreeMap<String, i64>,
    pub names: Names,
    pub guards: BTreeMap<Failure, BTreeMap<String, String>>,
    pub functions: BTreeMap<String, String>,
    pub methods: BTreeMap<String, String>,
    pub fields: BTreeMap<String, String>,
    /// What a tensor's method needs, and the sizes of its `result`, where the call is otherwise unknown.
    pub results: BTreeMap<String, String>,
    pub templates: BTreeMap<String, String>,
    pub preludes: Vec<Prelude>,
    pub registries: Vec<RegistrySource>,
    pub fixes: Vec<FixTemplate>,
}

impl Names {
    pub fn extend(&mut self, more: Names) {
        self.failures.extend(more.failures);
        self.successes.extend(more.successes);
        self.dispatchers.extend(more.dispatchers);
        self.inert.extend(more.inert);
        self.checkers.extend(more.checkers);
        self.must_use.extend(more.must_use);
        self.statuses.extend(more.statuses);
        self.elementwise.extend(more.elementwise);
        self.argument_parsers.extend(more.argument_parsers);
        self.exceptions.extend(more.exceptions);
        self.plain_assertions.extend(more.plain_assertions);
        self.error_recorders.extend(more.error_recorders);
        self.traced_functions.extend(more.traced_functions);
        self.kernel_decorators.extend(more.kernel_decorators);
        self.implementation_suffixes.extend(more.implementation_suffixes);
        self.entries.extend(more.entries);
        self.registrars.extend(more.registrars);
        self.stub_registrars.extend(more.stub_registrars);
        self.trusted.extend(more.trusted);
        self.contexts.extend(more.contexts);
        self.setup_contexts.extend(more.setup_contexts);
        self.stub_definers.extend(more.stub_definers);
        self.narrow_types.extend(more.narrow_types);
        self.backends.extend(more.backends);
        self.extents.extend(more.extents);
        self.windows.extend(more.windows);
        self.gradients.extend(more.gradients);
        self.variables.extend(more.variables);
        self.computers.extend(more.computers);
        self.wide_types.extend(more.wide_types);
        self.positions.extend(more.positions);
        self.launch_variables.extend(more.launch_variables);
        self.position_loops.extend(more.position_loops);
        self.width_checks.extend(more.width_checks);
        self.size_limiters.extend(more.size_limiters);
        self.factories.extend(more.factories);
        self.rounding_divisions.extend(more.rounding_divisions);
        self.grid_makers.extend(more.grid_makers);
        self.offset_tables.extend(more.offset_tables);
        self.work_items.extend(more.work_items);
        self.global_positions.extend(more.global_positions);
        self.launchers.extend(more.launchers);
        self.view_types.extend(more.view_types);
        self.launch_calls.extend(more.launch_calls);
        self.overlap_checks.extend(more.overlap_checks);
        self.output_layouts.extend(more.output_layouts);
        self.boxes.extend(more.boxes);
        self.binders.extend(more.binders);
        self.views.extend(more.views);
        self.transposers.extend(more.transposers);
        self.slicers.extend(more.slicers);
        self.indifferent.extend(more.indifferent);
        self.tensor_methods.extend(more.tensor_methods);
        self.tuples.extend(more.tuples);
        self.lazy_checks.extend(more.lazy_checks);
        self.local_guards.extend(more.local_guards);
        self.reshaping_views.extend(more.reshaping_views);
        self.axis_slicers.extend(more.axis_slicers);
        self.checked_lists.extend(more.checked_lists);
        self.entry_parameters.extend(more.entry_parameters);
        self.modelled_classes.extend(more.modelled_classes);
        self.reshapers.extend(more.reshapers);
        self.allocators.extend(more.allocators);
        self.fallbacks.extend(more.fallbacks);
        self.value_checks.extend(more.value_checks);
        self.dtype_checks.extend(more.dtype_checks);
        self.converters.extend(more.converters);
    }
}
