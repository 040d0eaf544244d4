"""Seeded random Jinja templates, whose expressions are mostly but not always well typed."""

import random
import re

VARIABLES = {
    "text": " Straße, it's <b>\n\tΣΑΣ 世界\U0001f600 \u00a0",
    "words": ["b", "A", "é", "a", "", "B"],
    "numbers": [3, -1, 2.5, 0, 1e21, 3],
    "record": {"z": 1, "items": [1, None], "a": {"b": 'q"\\\x01'}, "Y": True},
    "rows": [{"k": "b", "n": 2}, {"k": "A", "n": 1, "o": None}, {"k": "a", "n": 2}],
    "count": 7,
}

# A capital letter and a dollar sign stand for a string, integer, number, boolean, list, dictionary
# or any of those, a template's block, some white space, or a tag's sign. Each list starts with the
# rules that have no such parts.
LEAVES = {
    "S": r"""text ; 'a,b,,c' ; "it's" ; '' ; ' a B\n' ; 'a' ; ',' ; '\u00e9\x41\101\d' ; '12' ;
        ' -1_0.5e1 ' ; 'x' "y" ; 'one two-three\r\nfour' ; rows[0].k ; record.a['b']""",
    "I": "0 ; 1 ; 2 ; -1 ; -3 ; 1_0 ; 0x1f ; count ; rows.0.n",
    "N": "0.5 ; -2.25 ; 1e-7 ; 3.0 ; 1e16 ; 4 ; true",
    "B": "true ; False",
    "L": "words ; numbers ; rows ; [] ; [1, 2,] ; ('a', 'b') ; (1,)",
    "D": "record ; rows[1] ; {} ; {'b': 1, 'A': [2], 'b': 3} ; {1: 'x', none: 2.0, true: 'y'}",
    "X": "none ; missing ; record.missing ; words[9] ; v ; ns.a",
    "T": "a ; $W ; {{ v }} ; {{ ns.a }}",
    "W": " ;  ; \n ; \n   ; x\n\t ; \r\n\n ;  y  ; \u00a0",
    "P": " ;  ;  ; - ; +",
}
RULES = {
    "S": r"""$S + $S ; $X ~ $X ; $S * $I ; $S[$I] ; $S[$I:] ; $S[:$I] ; $S[$I:$I:$I] ; $S[::-1] ;
        $X|string ; $S|trim ; $S|trim($S) ; $S|upper ; $X|lower ; $S|capitalize ; $S|title ;
        $S.title() ; $S.strip() ; $S.lstrip($S) ; $S.rstrip($S) ; $S.replace($S, $S) ;
        $S|replace($S, $X, $I) ; $L|join ; $L|join($S) ; $S.join($L) ; $X|tojson ; $X|e ;
        $X|tojson(indent=$I) ; $X|tojson(ensure_ascii=$B, sort_keys=$B) ; $S|reverse ;
        $X|tojson(separators=(',', ':')) ; $S|safe + $S ; $S + $S|safe|trim ; $S|indent ;
        $S|indent($I, $B, blank=$B) ; '%s and %r%%' % ($X, $X) ; '%d'|format($I) ;
        '{} {{{n}}}'.format($X, n=$X) ; $S.removeprefix($S) ; $S.removesuffix($S) ;
        $S if $X else $S ; $X|default($S) ; $X|d($S, true) ; rows|join(',', attribute='k')""",
    "I": """$I + $I ; $I - $I * $I ; $I // $I ; $I % $I ; $I ** 2 ; -$I ; $X|length ; $X|int ;
        $S|int(5) ; $I|abs ; $S.find($S) ; $S.rfind($S) ; $S.find($S, $I, $I) ; $S.index($S) ;
        $S.count($S) ; $L.count($X) ; $L.index($X) ; rows|sum(attribute='n')""",
    "N": """$I ; $N + $N ; $N / $N ; $N // $N ; $N % $N ; $N * $I ; -$N ; $N|abs ; $X|float ;
        $N|round ; $N|round(1) ; $L|sum ; 2 ** $I""",
    "B": """not $X ; $X == $X ; $X != $X ; $N < $N <= $N ; $S >= $S ; $L > $L ; $X in $X ;
        $S in $S ; $X not in $L ; $S in $D ; $X is defined ; $X is not none ; $X is string ;
        $X is mapping ; $X is iterable ; $X is sequence ; $X is number ; $X is integer ;
        $X is float ; $X is boolean ; $X is true ; $X is false ; $X is callable ; $I is odd ;
        $I is divisibleby 3 ; $X is sameas false ; $X is in($L) ; $N is ge($N) ; $S.isspace() ;
        $S.startswith($S) ; $S.endswith(($S, $S)) ; $S.isdigit() ; $S.isalpha() ;
        $D.items is defined ; $D['keys'] is defined ; $D.pop is defined ; $L.append is defined""",
    "L": """[$X, $X] ; ($X, $X) ; $L + $L ; $L * $I ; $L[$I:] ; $L[$I:$I] ; $L[::$I] ; $X|list ;
        $S.split() ; $S.split($S) ; $S.split($S, $I) ; $S.rsplit($S, $I) ; $S.rsplit(none, $I) ;
        $S.split(maxsplit=$I) ; $S.splitlines($B) ; $S.partition($S) ; $S.rpartition($S) ;
        $L|sort ; $L|sort(reverse=$B, case_sensitive=$B) ; rows|sort(attribute='n,k') ;
        $L|unique|list ; $L|reverse|list ; $L|select|list ; $L|reject('string')|list ;
        $L|select('lt', $N)|list ; $L|selectattr('k', 'equalto', $S)|list ;
        $L|rejectattr('o', 'defined')|list ; $L|map('upper')|list ; $L|map('default', $X)|list ;
        $L|map(attribute='o', default=$X)|list ; $D|dictsort ; $D|dictsort($B, reverse=$B) ;
        $D|items|list ; $D.items()|list ; $D.keys()|list ; $D.values()|list ; range($I)|list ;
        range($I, $I, $I)|list ; range(*[$I, $I])|list ; dict(q=$X, **rows[1])|list""",
    "D": "{$S: $X, $I: $X} ; dict(a=$X) ; dict($D, z=$X) ; dict($D.items()) ; $D.copy()",
    "X": """$S ; $I ; $N ; $B ; $L ; $D ; $X and $X ; $X or $X ; $X if $X ; $L[$I] ; $D[$S] ;
        $D.get($S) ; $D.get('z', $X) ; $X.k ; $L|first ; $L|last ; $L|min ; $L|max ;
        $L|select|first ; rows|max(attribute='n')""",
    "T": """$T$T ; $W{{$P $X }}$W ; $W{{ $I -}}$W ; $W{#$P note $P#}$W ; {% set v = $X %}$T{{ v }} ;
        $W{%$P if $X $P%}$T{%$P elif $B %}$T{% else $P%}$T$W{%$P endif $P%}$W ;
        {% for v in $L %}$T{{ loop.index }}{{ loop.last }}{{ loop.previtem }}{% endfor %}{{ v }} ;
        {% for w in $L if ns.a != 2 %}{% set ns.a = loop.index %}$T{% else %}$T{% endfor %} ;
        {% for w in $L if w %}{{ v }}{% set v = w %}{{ loop.revindex }}$T{% endfor %} ;
        {% for w in $L %}{% if $B %}{% break %}{% endif %}$T{% else %}$T{% endfor %} ;
        {% for w in $X %}{% if w %}{% continue %}{% endif %}{{ loop.nextitem }}{% endfor %} ;
        {% for a, b in $D.items() %}{{ a }}{{ loop.cycle(b, 0) }}{% endfor %} ;
        {% set ns.a = $X %} ; {% set v, w = $L %}{{ w }} ;
        {% set v | upper %}$T{% endset %}{{ v }} ;
        {% macro f(a, b=$X) %}{{ a }}{{ b }}$T{% endmacro %}{{ f($X) }}{{ f(b=$X)|length }} ;
        {% macro g() %}{{ varargs }}{{ kwargs }}{% endmacro %}{{ g($X, k=$X) }} ;
        {% filter trim %}$T{% endfilter %} ; {% with v = $X %}$T{% endwith %}{{ v }} ;
        {% generation %}$T{% endgeneration %}{{ v }} ;
        $W{%$P raw %}$W{{ a }}$W{%$P endraw $P%}$W ;
        {% set g = $L|select %}{{ g|first }}{{ g|list }}{{ g|list }}{{ 1 if g }}""",
}


def choose(generator: random.Random, rules: str, keeps_spaces: bool) -> str:
    if keeps_spaces:
        return generator.choice(rules.split(" ; "))
    return generator.choice(re.split(r" ;\s+", rules))


def expand(generator: random.Random, symbol: str, depth: int) -> str:
    is_expression = symbol in "SINBLDX"
    if is_expression and generator.random() < 0.04:
        symbol = "X"
    is_leaf = symbol not in RULES or depth <= 0 or generator.random() < 0.1
    rule = choose(generator, (LEAVES if is_leaf else RULES)[symbol], symbol in "WP")
    # A rule that only names another kind of expression does not count as a level.
    below = depth if re.fullmatch(r"\$.", rule) else depth - 1
    text = re.sub(r"\$(.)", lambda part: expand(generator, part[1], below), rule)
    # Leaving some brackets out tries the operators' precedence.
    return f"({text})" if is_expression and not is_leaf and generator.random() < 0.85 else text


def random_templates(seed: int, count: int) -> list[str]:
    generator = random.Random(seed)
    templates = []
    for index in range(count):
        if index % 4 == 0:
            start = "{% set v = 0 %}{% set ns = namespace(a=1) %}"
            templates.append(start + expand(generator, "T", 2))
        else:
            kind = generator.choice("SSSINBBLLX")
            templates.append(f"{{{{ {expand(generator, kind, generator.choice([1, 2]))} }}}}")
    return templates
