#include "cli/completion.h"

#include "cli/commands.h"
#include "cli/state_dir.h"
#include "ledger/ledger.h"
#include "report/label.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void print_name(const struct tenant_view *view, const struct error *unreadable, void *data)
{
    (void)data;
    if (!unreadable && (view->uid == geteuid() || geteuid() == 0))
        puts(label_of(view->spec.name, sizeof view->spec.name).text);
}

int completion_list_tenants(struct error *error)
{
    char directory[PATH_MAX];
    return state_dir_resolve(directory, error) && ledger_visit(directory, print_name, NULL, error)
               ? EXIT_SUCCESS
               : EXIT_OWN_FAILURE;
}
