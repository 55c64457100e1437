"""The codes of faults in a program's meaning, and of all warnings."""

from tbc.diagnostics.record import Code


class CheckCode(Code):
    # Names and clauses
    REPEATED = "E101", "The same thing is said twice."
    UNKNOWN_NAME = "E102", "No declaration or import has this name."
    UNKNOWN_VALUE = "E103", "No parameter or local with this name is in scope."
    WRONG_KIND = "E104", "The name belongs to another kind of declaration."
    UNKNOWN_MODULE = "E105", "An import names a module that is not in the build."
    NOT_IN_MODULE = "E106", "The named module does not declare this name."
    IMPORT_CYCLE = "E107", "Modules import each other in a circle."
    MODULE_TAKEN = "E108", "Two files declare the same module."
    NAME_TAKEN = "E109", "A declaration, import or value takes a name that is in use."
    REBOUND = "E110", "A value's name is bound again while it is in scope."
    MISPLACED_CLAUSE = "E111", "A clause does not belong in this declaration or step."
    MISSING_CLAUSE = "E112", "A declaration or step lacks a clause that it needs."
    UNKNOWN_WORD = "E113", "A word is not one of the fixed choices."
    OUT_OF_RANGE = "E114", "A limit, bound or timeout is out of range."
    BLANK = "E115", "A responsibility or role is blank."
    NOT_CONSTANT = "E116", "A value must be known when compiling, and is not."

    # Types
    MISMATCH = "E201", "A value has the wrong type for its place."
    OPERANDS = "E202", "An operator does not apply to these types."
    UNKNOWN_MEMBER = "E203", "A type has no such field, or an enum no such member."
    UNKNOWN_ARGUMENT = "E204", "A value is given for no parameter or field."
    MISSING_ARGUMENT = "E205", "A parameter or field is given no value."
    ARGUMENT_COUNT = "E206", "A built-in function has too many or too few arguments."
    UNTYPED_LIST = "E207", "Nothing says what `[]` is a list of."
    ZERO_DIVISOR = "E208", "The divisor is a literal zero."
    DATE = "E209", "A date literal is not a real day written as `YYYY-MM-DD`."
    CONSTRAINT = "E210", "A constraint does not suit its field, or nothing can meet it."
    DEFAULT = "E211", "A default breaks a constraint of its field."
    ENDLESS_RECORD = "E212", "A record holds itself, so none can ever be built."
    NO_RESULT = "E213", "A result is wanted from something that has no `gives`."
    TYPE_TOO_DEEP = "E214", "A value's type is past the limit on nesting."

    # Flow
    MISSING_GIVE = "E301", "A path ends without the value that `gives` promises."
    UNREACHABLE = "E302", "A statement can never be reached."
    MISSING_CASE = "E303", "A `match` leaves out a member."
    LITERAL_WHILE = "E304", "The condition of a `while` is a literal."
    IMPURE = "E305", "A function does something other than compute."
    FALLBACK = "E306", "A fallback's parameters or result do not fit the skill."
    OPEN_OUTCOME = "E307", "`on rejected` or `on expired` can run past its end."

    # Authority
    NOT_IN_USES = "E401", "Something is run that `uses` does not name."
    NOT_A_CALLER = "E402", "An agent is used by one that its `callable_by` leaves out."
    CALLER_KIND = "E403", "Only a strategy or an agent can call an agent."
    MISSING_REQUIRES = "E404", "A tool's secret or memory lacks its `requires` label."
    CALLER_SCOPE = "E405", "A tool's direct caller does not declare its memory."
    AGENT_SCOPE = "E406", "The innermost agent above a tool lacks the tool's memory."
    SECRET_NAME = "E407", "A secret's name is not in capitals."
    READ_ONLY = "E408", "A `read_only` tool writes a memory."
    FORBIDDEN_FLOW = "E409", "Data can reach a place that a `never` forbids."

    # Triggers
    SCHEDULE = "E501", "A schedule is neither an interval nor five-field cron."
    ROUTE = "E502", "A request's path is not a plain absolute path."
    ROUTE_TAKEN = "E503", "Two triggers have the same method and path."
    PAYLOAD = "E504", "A scheduled trigger reads `payload`."

    UNUSED_IMPORT = "W101", "An import is never used."
    UNUSED_USES = "W102", "A skill or strategy never runs an entry of its `uses`."
    NO_DESCRIPTION = "W103", "An agent's capability has no description for the model."
    DROPPED_VALUE = "W104", "A value is given where there is no `gives`."
    OUTSIDE_CALLER = "W105", "`callable_by` names a module that is not in the build."
    OVER_BUDGET = "W106", "A `parallel` allows more items than the budget can pay for."
    BROKEN_CONSTRAINT = "W107", "A literal breaks a constraint, so the run will fail."
