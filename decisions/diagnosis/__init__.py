"""From one moment's evidence to causes and fixes. Pure: no I/O, no Django, no clock."""
