#include "profile/frameworks/framework.h"
#include "profile/frameworks/kernel_names.h"
#include "profile/frameworks/names.h"
#include "tests/unit/unit.h"

#define EVERY_TRAIT (~(name_traits)0)

static const struct {
    const char *name;
    name_traits traits;
} examples[] = {
    {"my_range", 0},
    {"aten::empty", NAME_OP | NAME_QUALIFIED | NAME_BARE_ALLOCATION | NAME_SEEDING},
    {"Optimizer.step#Adam.step", NAME_WRAPPER | NAME_OPTIMIZER_STEP},
    {"cudaGraphLaunch", NAME_LAUNCH | NAME_GRAPH_LAUNCH},
    /* Only some rules ignore case. */
    {"gloo:all_reduce", NAME_COLLECTIVE | NAME_TIMED_ON_HOST | NAME_HOST_COLLECTIVE},
    {"GLOO:all_reduce", NAME_HOST_COLLECTIVE},
    /* Of rivals the first trait stays, whichever framework gave it. */
    {"c10d::broadcast_", NAME_COLLECTIVE | NAME_QUALIFIED | NAME_ROOTED},
    {"gradients/my::op", NAME_OP | NAME_QUALIFIED},
    {"gradients/adam/mul", NAME_GRADIENT},
    {"IteratorGetNext (dynamo_timed)", NAME_INPUT | NAME_COMPILER},
    {"dataloader nccl copy", NAME_COMMUNICATION_KERNEL},
    {"dataloader nccl triton_poi_0", NAME_FUSED_KERNEL | NAME_INPUT},
};

TEST(a_name_has_the_traits_of_all_its_patterns_but_one_of_each_set_of_rivals)
{
    for (size_t i = 0; i < COUNT_OF(examples); i++)
        assert_int_equal(name_text_has(examples[i].name, EVERY_TRAIT), examples[i].traits);
}

TEST(an_answer_does_not_depend_on_what_was_asked_before)
{
    struct profile *profile = profile_create("");
    for (int first = 0; first < 64; first++) {
        struct names names = {.profile = profile};
        for (size_t i = 0; i < COUNT_OF(examples); i++) {
            string_id name = strings_add_text(&profile->strings, examples[i].name);
            for (int bit = first; bit < first + 2 * 64; bit++) {
                name_traits trait = (name_traits)1 << bit % 64;
                assert_int_equal(name_has(&names, name, trait), examples[i].traits & trait);
            }
        }
        names_free(&names);
    }
    profile_free(profile);
}

TEST(an_id_has_no_traits_until_it_has_a_text)
{
    struct profile *profile = profile_create("");
    struct names names = {.profile = profile};
    static const string_id ids[] = {NONE, 0, 1, INT64_MAX};
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        assert_int_equal(name_has(&names, ids[i], EVERY_TRAIT), 0);
    assert_int_equal(strings_add_text(&profile->strings, "aten::mm"), 1);
    assert_true(name_has(&names, 1, NAME_BLAS));
    names_free(&names);
    profile_free(profile);
}

TEST(communication_kernels_are_known_by_their_library)
{
    static const char *const communicating[] = {
        "ncclDevKernel_AllGather_RING_LL(ncclDevKernelArgsStorage<4096ul>)",
        "_Z21ncclDevKernel_Generic5Plain",
        "rccl_main_kernel",
        "mscclKernel_Sum_half_LL",
        "void (anonymous namespace)::multimem_all_reduce_kernel<c10::BFloat16, 16>(int)",
        "_ZN4c10d16symmetric_memory14barrier_kernelEPPjiiim",
        "_ZN7deep_ep9internode7combineEPv",
        "void vllm::cross_device_reduce_1stage<__half, 2>(int)",
        "void stream_executor::gpu::AllReduceKernelImpl<float>(int)",
    };
    static const char *const others[] = {
        "void gemm_kernel<CpAsyncCluster>(float*)",   "_Z13SyncClusterOpPf",  "circclip",
        "triton_poi_fused_add_one_shot_all_reduce_0", "moe::dispatch_tokens", "reduce_kernel",
    };
    for (size_t i = 0; i < COUNT_OF(communicating); i++)
        assert_true(name_text_has(communicating[i], NAME_COMMUNICATION_KERNEL));
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_false(name_text_has(others[i], NAME_COMMUNICATION_KERNEL));
}

TEST(paths_are_read_with_the_help_of_their_framework)
{
    assert_string_equal(name_of_place("a/enumerate(DataLoader)#next/b", true), "the DataLoader");
    assert_string_equal(name_of_place("enumerate(DataLoader)", false), "enumerate(DataLoader)");
    assert_string_equal(name_of_place("Net/TorchDynamo Cache Lookup", false), "torch.compile");
    assert_string_equal(name_scope_end("Torch-Compiled Region: 0/1/aten::mm"), "/aten::mm");
    assert_string_equal(name_scope_end("Net/0/aten::mm"), "/0/aten::mm");
}

TEST(an_unknown_framework_is_taken_for_pytorch)
{
    struct profile *profile = profile_create("");
    assert_string_equal(framework_of(profile)->name, "PyTorch");
    profile->process.framework = strings_add_text(&profile->strings, TAPE_TENSORFLOW);
    assert_string_equal(framework_of(profile)->name, TAPE_TENSORFLOW);
    profile_free(profile);
}

static void assert_text(char *actual, const char *expected)
{
    assert_non_null(actual);
    assert_string_equal(actual, expected);
    free(actual);
}

TEST(a_launcher_of_cutlass_keeps_the_name_of_its_kernel)
{
    static const char *const names[][2] = {
        {"void cutlass::Kernel2<cutlass_80_simt_sgemm>(cutlass_80_simt_sgemm::Params)",
         "cutlass::Kernel2<cutlass_80_simt_sgemm>"},
        {"void cutlass__5x_cudnn::Kernel<conv::ImplicitGemm<Shape<4, 8>, float> >(int)",
         "cutlass__5x_cudnn::Kernel<conv::ImplicitGemm>"},
        {"void cutlass::device_kernel<flash::enable_sm90_or_later<flash::Forward<int> > >(int)",
         "cutlass::device_kernel<flash::Forward>"},
        {"void mine::Kernel<float>(int)", "mine::Kernel"},
        {"void cutlass::Kernel<cut_off", "cutlass::Kernel"},
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_text(kernel_short_name(names[i][0]), names[i][1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_launcher_of_cutlass_keeps_the_name_of_its_kernel),
        cmocka_unit_test(a_name_has_the_traits_of_all_its_patterns_but_one_of_each_set_of_rivals),
        cmocka_unit_test(an_answer_does_not_depend_on_what_was_asked_before),
        cmocka_unit_test(an_id_has_no_traits_until_it_has_a_text),
        cmocka_unit_test(communication_kernels_are_known_by_their_library),
        cmocka_unit_test(paths_are_read_with_the_help_of_their_framework),
        cmocka_unit_test(an_unknown_framework_is_taken_for_pytorch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
