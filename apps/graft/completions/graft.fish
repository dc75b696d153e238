# Completion of graft for fish: graft completion fish > ~/.config/fish/completions/graft.fish

function __graft_complete
    set -l program (commandline -opc)[1]
    set program (string replace -r '^~/' $HOME/ -- $program)
    set -l lines ($program completion fish --line (commandline -pc | string collect) 2>/dev/null)
    string join \n -- $lines[2..-1]

    set -l parts (string match -r '^([^=]*=|)(.*)$' -- (commandline -ct))
    set -l paths
    switch "$lines[1]"
        case files
            set paths (complete -C "__graft_any_file $parts[3]")
        case folders
            set paths (__fish_complete_directories "$parts[3]" '')
    end
    string join \n -- "$parts[2]"$paths
end

complete -c graft -f -a '(__graft_complete)'
