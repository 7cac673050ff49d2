"""Values that a text really states, each with its place.

extractor   the steps of one extraction, as a solver for the engine
options     its own options, and its source
inferred    the mark for a field that is not looked for
shapes      what the contract says of each place in a value
tree        a reply's values, each with the places where the text states it
search      finds those places
placing     chooses one place for each value
ordering    what the order of a list's items says about their places
pruning     drops what was not found, and says what is then missing
confidence  how likely the model found each value
splitting   a long text into parts
bridging    extra parts, for records that came back in halves
merging     the parts' trees into one
matching    which items of the parts' lists are one
settling    the last question, on what the parts disagree about
"""
