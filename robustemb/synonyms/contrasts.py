"""English words that change what a text says when one stands for another, whatever a synonym set claims."""

_UNITS = "zero one two three four five six seven eight nine ten eleven twelve"
_TEENS = "thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
_LARGE = "twenty thirty forty fifty sixty seventy eighty ninety hundred thousand million billion"
_MONTHS = "january february march april may june july august september october november december"

# Words of one kind that must differ from each other.
KINDS = {
    "numbers": f"{_UNITS} {_TEENS} {_LARGE}".split(),
    "days": "monday tuesday wednesday thursday friday saturday sunday today tonight tomorrow yesterday".split(),
    "months": _MONTHS.split(),
}
NEGATIONS = "not no never n't nor neither none nothing nobody nowhere without cannot".split()
