function __infersweep_candidates
    set -l words (commandline --tokenize --cut-at-cursor --current-process)
    set -l start (commandline --current-token)
    $words[1] --complete $words[2..] "$start" 2>/dev/null
end

for program in infersweep infersweep-engine
    complete --command $program --erase
    complete --command $program --no-files --arguments '(__infersweep_candidates)' \
        --condition 'count (__infersweep_candidates) >/dev/null'
end
